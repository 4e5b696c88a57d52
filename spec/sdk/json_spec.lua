local Child = require("spec.support.child")
local cjson = require("cjson")
local json = require("synapsys.json")
local system = require("spec.support.system")

local function refusal(value, options)
  local text, problem = json.encode(value, options)
  assert.is_nil(text)
  return problem
end

describe("synapsys.json", function()
  it("reads and writes a text back unchanged", function()
    for _, text in ipairs({
      "[]",
      "{}",
      "null",
      "false",
      "12",
      "0.1",
      '{"a":[[],{},null,true]}',
      '{"a\\u0000b":1}',
      '{"café":"naïve"}',
      '"é€😀\\n\\u0000\\"\\\\"',
      "[9007199254740993,9223372036854775807,-9223372036854775808]",
      "[9223372036854775808,-9223372036854775809,123456789012345678901234567890]",
      "[0.30000000000000004,1e+300,-2.5e-07]",
    }) do
      assert.equal(text, json.encode((json.decode(text))))
    end
  end)

  it("tells the JSON types apart", function()
    local types = {}
    for i, value in ipairs(json.decode('[[], {}, null, 1, 99999999999999999999, "", false]')) do
      types[i] = json.type(value)
    end
    assert.same({ "array", "object", "null", "number", "number", "string", "boolean" }, types)
    assert.is_nil(json.type(print))
    assert.is_nil(json.type(nil))
  end)

  it("refuses what is not strict JSON", function()
    for _, text in ipairs({
      "",
      " ",
      "NaN",
      "[1,]",
      '{"a":1,}',
      "[1 2]",
      "{} x",
      "{}{}",
      "1,",
      ",",
      "01",
      "1.",
      "-",
      "TRUE",
      "'a'",
      '"a\nb"',
      '"\\x"',
      '"\255"',
      '{"a":',
      "[/**/]",
      '"\\u12g4"',
      '"\\u12',
      '"\237\160\128"',
      "1e",
      "+1",
      "[,1]",
      '{"a" 1}',
      "\239\187\191{}",
      "1\0",
      ("["):rep(129) .. "1" .. ("]"):rep(129),
    }) do
      local value, problem = json.decode(text)
      assert.is_nil(value, text)
      assert.is_string(problem)
    end
  end)

  it("says what is wrong, and where", function()
    for text, problem in pairs({
      ["[1, 2,]"] = "an unexpected character at byte 7",
      ['{"a":'] = "an unexpected end at byte 6",
      ['["a\\x"]'] = "an invalid escape in a string at byte 4",
      ["{} x"] = "text after the value at byte 4",
    }) do
      assert.same({ nil, problem }, { json.decode(text) })
    end
  end)

  it("joins surrogate pairs, and replaces half a pair", function()
    assert.same(
      { "😀é€/", "\239\191\189", "\239\191\189A", "\239\191\189😀", ("é\n"):rep(900) },
      json.decode(
        [=[["\ud83d\uDE00\u00e9\u20ac\/", "\ude00", "\ud83d\u0041", "\ud83d\ud83d\ude00", "]=]
          .. ([[\u00e9\n]]):rep(900)
          .. '"]'
      )
    )
  end)

  it("finds a bad byte at any place in a string, in any alphabet", function()
    for _, letter in ipairs({ "a", "я", "я ", "日", "😀" }) do
      for before = 0, 12 do
        local head, tail = letter:rep(before), letter:rep(9)
        assert.equal(head .. '"' .. tail, json.decode(json.encode(head .. '"' .. tail)))
        for _, bad in ipairs({ "\n", "\128", "\208", "\193\129", "\224\160", "\255" }) do
          assert.is_nil((json.decode('"' .. head .. bad .. tail .. '"')))
          assert.equal(bad == "\n", json.encode(head .. bad .. tail) ~= nil)
        end
      end
    end
  end)

  it("rounds every number as the VM does", function()
    local halfway = "9007199254740993." .. ("0"):rep(900)
    local texts = { halfway, halfway .. "1", "5e-324", "2e-324", "1.7976931348623157e308", "1e999" }
    local state = 1
    local function digits(most)
      local found = {}
      state = state * 16807 % 2147483647
      for index = 1, state % most + 1 do
        state = state * 16807 % 2147483647
        found[index] = state % 10
      end
      return table.concat(found)
    end
    for index = 1, 20000 do
      local format = index % 2 == 0 and "%d.%se-%d" or "-%d.%sE+%d"
      texts[#texts + 1] = format:format(tonumber(digits(9)), digits(14), digits(2) % 40)
    end
    for _, text in ipairs(texts) do
      assert(json.decode(text) == tonumber(text), text)
    end
    assert.equal(1, json.decode("0." .. ("0"):rep(20000) .. "1e20001"))
    assert.equal(0, json.decode("1e-" .. ("9"):rep(30)))
  end)

  -- The C library leaks its copy of LOCPATH.
  it("keeps the decimal point where the host's locale has a comma #unsanitized", function()
    local folder = system.temp_folder()
    finally(function()
      system.remove(folder)
    end)
    system.write(folder .. "/charmap", "CHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n")
    system.write(
      folder .. "/source",
      'LC_NUMERIC\ndecimal_point "<U002C>"\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    system.shell(
      "cd " .. system.quote(folder) .. " && localedef -c -f ./charmap -i ./source ./comma"
    )
    local program = [[
      local json = require("synapsys.json")
      assert(os.setlocale("comma", "numeric"))
      io.write(json.encode(json.decode("[0.5,1.25e-300,0.1000000000000000055511151231257827]")))
    ]]
    local child = Child.lua(program, { env = { LOCPATH = folder } })
    local status, output, problem = child:wait(), child:stdout(), child:stderr()
    child:close()
    assert.same({ 0, "[0.5,1.25e-300,0.1]" }, { status, output }, problem)
  end)

  it("keeps every item in order, and the last of a repeated key, at any size", function()
    local numbers, members, expected = {}, { '"first":0' }, { first = 1 }
    for size = 1, 120 do
      numbers[size], members[size + 1] = size, ('"k%d":%d'):format(size, size)
      expected["k" .. size] = size
      assert.same(numbers, json.decode("[" .. table.concat(numbers, ",") .. "]"))
      assert.same(expected, json.decode("{" .. table.concat(members, ",") .. ',"first":1}'))
    end
    assert.is_table((json.decode(("[" .. ("0,"):rep(51)):rep(128) .. "0" .. ("]"):rep(128))))
  end)

  it("reads large containers as it does small ones", function()
    local filler = '"' .. ('é]\\"'):rep(5000) .. '"'
    local text = '[{"a":[' .. ('{"b":[1,"]"]},null,'):rep(3000) .. filler .. "]},[],-1.5]"
    assert.equal(text, json.encode((json.decode(text))))
    local function nested(levels, inner)
      return ("["):rep(levels) .. filler .. "," .. inner .. ("]"):rep(levels)
    end
    assert.is_table((json.decode(nested(126, "[[1]]"))))
    for _, broken in ipairs({
      nested(126, "[[[]]]"),
      nested(129, "1"),
      nested(1, ""),
      "[" .. filler .. "}",
      "{" .. filler .. "}",
      "{1:" .. filler .. "}",
      '{"a":' .. filler,
    }) do
      assert.is_nil((json.decode(broken)))
    end
  end)

  it("honours lua-cjson's markers", function()
    assert.equal("[null]", json.encode({ cjson.null }))
    local openresty = { array_mt = {}, empty_array = io.stdin }
    package.loaded.cjson = openresty
    local text = json.encode({ setmetatable({}, openresty.array_mt), openresty.empty_array })
    package.loaded.cjson = cjson
    assert.equal("[[],[]]", text)
  end)

  it("names what it cannot write, and where", function()
    local cycle = {}
    cycle.self = cycle
    assert.equal("a function has no JSON form (at a.2)", refusal({ a = { 1, print } }))
    assert.matches("NaN", refusal({ 0 / 0 }))
    assert.matches("UTF%-8", refusal("caf\233"))
    assert.matches("neither a list", refusal({ 1, nil, 3 }))
    assert.matches("neither a list", refusal({ 1, a = 2 }))
    assert.matches("hold themselves", refusal(cycle))
    assert.matches("no JSON number", refusal(json.number('1,"x"')))
  end)

  it("stops at the size limit, however often a table is shared", function()
    local shared = {}
    for _ = 1, 60 do
      shared = { shared, shared }
    end
    assert.matches("size limit", refusal(shared, { limit = 1000 }))
    assert.equal('"abc"', json.encode("abc", { limit = 5 }))
    assert.matches("size limit", refusal("abc", { limit = 4 }))
  end)

  it("repairs text on request", function()
    assert.equal('"caf\239\191\189!"', json.encode("caf\233!", { repair = true }))
  end)

  it("writes this VM's 64-bit integers exactly", function()
    local largest = load(jit and "return 9223372036854775807LL" or "return math.maxinteger")()
    assert.equal("[9223372036854775807]", json.encode({ largest }))
  end)
end)
