-- json.decode against lua-cjson, on the kinds of text that stress different parts of a parser.
local cjson = require("cjson")
local json = require("synapsys.json")
local measure = require("bench.measure")

local BYTES_A_ROUND = 1000000

local function list(count, item)
  local items = {}
  for index = 1, count do
    items[index] = item(index)
  end
  return "[" .. table.concat(items, ",") .. "]"
end

local function order(index)
  local format = '{"id":%d,"title":"Order %d of the day","paid":true,"total":%d.25,"tags":["a"]}'
  return format:format(index, index, index)
end

local function point(index)
  return ("[%.17g,%.17g]"):format(math.sin(index) * 180, math.cos(index) * 90)
end

local function prose(sentence)
  return list(200, function(index)
    return '"' .. sentence:rep(20) .. index .. '"'
  end)
end

local TEXTS = {
  { "11 bytes", '{"ok":true}' },
  { "one record", order(1) },
  { "10,000 records", list(10000, order) },
  { "indented records", (list(1000, order):gsub("[{,]", "%0\n        ")) },
  { "100,000 integers", list(100000, tostring) },
  { "17-digit coordinates", list(10000, point) },
  { "English", prose("The quick brown fox jumps over the dog. ") },
  { "Russian", prose("Съешь же ещё этих мягких булок. ") },
  { "escapes", prose([[\u65e5\u672c\u8a9e \"caf\u00e9\"\n<\/p>]]) },
}

return function()
  local rows = {}
  for index, case in ipairs(TEXTS) do
    local text = case[2]
    local count = math.ceil(BYTES_A_ROUND / #text)
    local function microseconds(decode)
      return function()
        collectgarbage()
        local began = os.clock()
        for _ = 1, count do
          assert(decode(text))
        end
        return (os.clock() - began) / count * 1e6
      end
    end
    local what = ("`json.decode` of %s, against lua-cjson"):format(case[1])
    rows[index] =
      measure.compare(what, "µs", microseconds(cjson.decode), microseconds(json.decode), 1)
  end
  return rows
end
