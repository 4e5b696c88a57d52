local settings = require("synapsys.options.settings")
local system = require("spec.support.system")

-- Each public file, the table in it whose functions users call, and the page that describes them.
local PUBLIC = {
  { "init", "synapsys%.", "api" },
  { "worker", "Worker:", "api" },
  { "context", "Context:", "api" },
  { "json", "json%.", "api" },
  { "host/init", "host%.", "hosts" },
  { "host/link", "Link:", "hosts" },
  { "testing/init", "testing%.", "testing" },
  { "testing/init", "Job:", "testing" },
  { "cheetah/init", "cheetah%.", "cheetah-client" },
  { "cheetah/client", "Client:", "cheetah-client" },
  { "cheetah/reply", "Reply:", "cheetah-client" },
  { "cheetah/node", "Node:", "cheetah-node" },
  { "server/core/init", "Core:", "dev-server" },
}

local function lines_of(command)
  local lines = {}
  for line in system.shell(command):gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  return lines
end

local function prose_of(page)
  return (system.read(page):gsub("```.-```", ""))
end

-- As GitHub names them.
local function anchors_of(page)
  local anchors = {}
  for heading in ("\n" .. prose_of(page)):gmatch("\n#+ ([^\n]+)") do
    anchors[heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

describe("the manual", function()
  for _, public in ipairs(PUBLIC) do
    local file, owner, page = "lua/synapsys/" .. public[1] .. ".lua", public[2], public[3]
    it("describes each public function of " .. file .. ", as its annotations do", function()
      local text, count = assert(system.read("docs/" .. page .. ".md")), 0
      local source = assert(system.read(file))
      for position, name, parameters in
        source:gmatch("()\nfunction " .. owner .. "(%a[%w_]*)(%b())")
      do
        count = count + 1
        assert(text:find("%f[%w_]" .. name .. "%("), ("docs/%s.md lacks %s"):format(page, name))
        local comment = source:sub(1, position):match(".*\n\n(.*)")
        assert(comment:find("^%-%-%-"), name .. " has no annotation")
        for parameter in parameters:gmatch("[%w_]+") do
          assert(comment:find("@param " .. parameter), name .. " does not annotate " .. parameter)
        end
      end
      assert.is_true(count > 0)
    end)
  end

  it("describes each setting", function()
    local text = system.read("docs/settings.md")
    for _, name in ipairs(settings.names) do
      assert.matches("\n| `" .. name .. "` |", text)
    end
  end)

  it("is linked from the README, every page of it", function()
    local readme = system.read("README.md")
    for _, page in ipairs(lines_of("ls docs/*.md")) do
      assert(readme:find("(" .. page .. ")", 1, true), page .. " is not linked")
    end
  end)

  it("links only to files and headings that exist", function()
    for _, page in ipairs(lines_of("ls *.md docs/*.md")) do
      for target, anchor in prose_of(page):gmatch("%]%(([^):#]*)#?([^):]*)%)") do
        local path = target == "" and page or (page:match(".*/") or "") .. target
        assert(require("lfs").attributes(path), page .. " links to the missing " .. target)
        local found = anchor == "" or anchors_of(path)[anchor]
        assert(found, ("%s links to the missing %s#%s"):format(page, target, anchor))
      end
    end
  end)

  it("describes each check that CI runs", function()
    local text, count = system.read("docs/reliability.md"):match("\n## The tests\n.*"), 0
    for lane in system.read(".ci/run"):gsub("\\\n", ""):gmatch("\nlane ([^\n]+)") do
      for target in lane:gmatch("%S+") do
        count = count + 1
        assert(text:find("`" .. target .. "`", 1, true), "docs/reliability.md lacks " .. target)
      end
    end
    assert.is_true(count > 0)
  end)
end)
