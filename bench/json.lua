-- The JSON module against lua-cjson, on the kinds of text that stress different parts of a parser.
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

local function extreme(index)
  return ("%.15ge%d"):format(1 + index / 10007, index % 600 - 300)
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
  { "HTML", prose([[<li class=\"item\"><a href=\"/a\">Tea</a></li>\n]]) },
  { "Korean with emoji", prose("안녕하세요 🙂 좋은 아침 🌅 ") },
  { "extreme exponents", list(10000, extreme) },
  { "empty arrays", "[" .. ("[],"):rep(10000) .. "[]]" },
}

local function row(method, name, input, bytes, at_most)
  local count = math.ceil(BYTES_A_ROUND / bytes)
  local function microseconds(convert)
    return function()
      collectgarbage()
      local began = os.clock()
      for _ = 1, count do
        assert(convert(input))
      end
      return (os.clock() - began) / count * 1e6
    end
  end
  local what = ("`json.%s` of %s, against lua-cjson"):format(method, name)
  local theirs, ours = microseconds(cjson[method]), microseconds(json[method])
  return measure.compare(what, "µs", theirs, ours, at_most)
end

return function()
  local rows, records = {}, list(100, order)
  for index, case in ipairs(TEXTS) do
    rows[index] = row("decode", case[1], case[2], #case[2], 1)
  end
  rows[#rows + 1] = row("encode", "100 records", cjson.decode(records), #records)
  return rows
end
