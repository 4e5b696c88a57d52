local terminal = require("synapsys.server.terminal")

describe("text that was written for a terminal", function()
  it("loses every sequence, whole or cut", function()
    for text, plain in pairs({
      ["a \27[01;31m\27[Kneedle\27[m\27[K here"] = "a needle here",
      ["\27[1mbold\27(B\27[m\15"] = "bold",
      ["\27]8;;http://x/\27\\link\27]8;;\27\\ \27]0;title\7end"] = "link end",
      ["\27[?25l\27[2J\27[1;1H\0277saved\0278"] = "saved",
      ["cut\27[38;5"] = "cut",
      ["cut\27"] = "cut",
      ["one\r\n10%\r\27[K50%\r100%\r"] = "one\n100%",
      ["N\8Né\8é_\8x\7\tend"] = "Néx\tend",
    }) do
      assert.equal(plain, terminal.plain(text))
    end
  end)

  it("keeps its colours and emphasis", function()
    for codes, style in pairs({
      ["1;31"] = { bold = true, colour = 1 },
      ["92;104"] = { colour = 10, background = 12 },
      ["38;5;208;4"] = { colour = "#ff8700", underline = true },
      ["48;5;244"] = { background = "#808080" },
      ["38;2;1;2;3;3"] = { colour = "#010203", italic = true },
      ["38:2::1:2:3;4:3"] = { colour = "#010203", underline = true },
      ["1;31;42;22;39"] = { background = 2 },
      ["31;;7"] = { inverse = true },
      ["58;5;1;9"] = { struck = true },
    }) do
      assert.same({ { text = "x", style = style } }, (terminal.spans("\27[" .. codes .. "mx")))
    end
  end)

  it("takes its style from the text before it, until a reset", function()
    local _, style = terminal.spans("\27[32mgreen")
    local spans, left = terminal.spans("still\27[mplain", style)
    assert.same({ { text = "still", style = { colour = 2 } }, { text = "plain" } }, spans)
    assert.is_nil(left)
  end)

  it("never leaves a control character or half a letter, whatever it holds", function()
    local parts =
      { "\27", "[", "]", ";", ":", "m", "38", "5", "2", "é", "\8", "\r", "\7", "9999999" }
    math.randomseed(15)
    for _ = 1, 3000 do
      local text = ""
      for _ = 1, 12 do
        text = text .. parts[math.random(#parts)]
      end
      assert.is_nil(terminal.plain(text):gsub("é", ""):find("[^ -~]"), text)
    end
  end)
end)
