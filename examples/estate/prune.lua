#!/usr/bin/env lua
-- Removes old backups. It knows nothing of Synapsys.
local lfs = require("lfs")

local parser = require("argparse")("prune", "Removes old backups.")
parser:argument("folder")
parser:option("--days", "How long to keep them.", "7", tonumber)
parser:flag("--dry-run", "Only say what would go.")
local options = parser:parse()

if not lfs.chdir(options.folder) then
  io.stderr:write("prune: there is no folder ", options.folder, "\n")
  os.exit(2)
end

local oldest, count = os.time() - options.days * 86400, 0
for name in lfs.dir(".") do
  if name:find("%.tar%.gz$") and lfs.attributes(name, "modification") < oldest then
    print("removing " .. name)
    assert(options.dry_run or os.remove(name))
    count = count + 1
  end
end
print(("%d older than %s days"):format(count, options.days))
