--- Reads text that was written for a terminal: keeps its colours, and drops its other sequences.
local terminal = {}

--- A colour is 0 to 15, which the page's theme defines, or "#rrggbb". A style never changes.
---@alias synapsys.server.Style table<string, integer|string|true>

---@class synapsys.server.Span
---@field text string
---@field style? synapsys.server.Style

local CONTROL = "[%z\1-\8\11-\31\127]"

-- What may follow an escape byte. The last always matches, so a cut sequence leaves no junk.
local SEQUENCES = {
  "^%[[0-?]*[ -/]*[@-~]?", -- colours, cursor moves, erasing
  "^[]PX^_][^\7\27\n]*\7?", -- titles and links, up to a bell or the next escape
  "^[ -/]*[0-~]?", -- character sets, and the end of a title or link
}

local TURNS_ON = { "bold", "dim", "italic", "underline", [7] = "inverse", [9] = "struck" }
local TURNS_OFF = {
  [22] = { "bold", "dim" },
  [23] = { "italic" },
  [24] = { "underline" },
  [27] = { "inverse" },
  [29] = { "struck" },
  [39] = { "colour" },
  [49] = { "background" },
}
local TAKES_COLOUR = { [38] = "colour", [48] = "background", [58] = false } -- 58: the underline's
local EIGHT_COLOURS = {
  [30] = { "colour", 0 },
  [40] = { "background", 0 },
  [90] = { "colour", 8 },
  [100] = { "background", 8 },
}

---@return string
local function hex(red, green, blue)
  return ("#%02x%02x%02x"):format((red or 0) % 256, (green or 0) % 256, (blue or 0) % 256)
end

--- One of xterm's 256: sixteen named colours, a cube of six levels, and then greys.
---@param index integer
---@return integer|string
local function indexed_colour(index)
  if index < 16 then
    return index
  elseif index >= 232 then
    local grey = 8 + (index - 232) * 10
    return hex(grey, grey, grey)
  end
  local function level(divisor)
    local step = math.floor((index - 16) / divisor) % 6
    return step > 0 and 55 + step * 40 or 0
  end
  return hex(level(36), level(6), level(1))
end

---@param parameters string
---@return integer[]
local function codes_of(parameters)
  -- The colon forms: a colour may hold an empty colour space, and an underline a shape.
  local text = (";" .. parameters):gsub(":2::", ":2:"):gsub(";4:0", ";24"):gsub(";4:%d", ";4")
  local codes = {}
  for digits in text:gmatch("[;:](%d*)") do
    codes[#codes + 1] = tonumber(digits:sub(-4)) or 0
  end
  return codes
end

---@param old? synapsys.server.Style
---@param parameters string of a sequence that ends in "m"
---@return synapsys.server.Style?
local function restyled(old, parameters)
  local style, codes, at = {}, codes_of(parameters), 1
  for name, value in pairs(old or {}) do
    style[name] = value
  end
  while codes[at] do
    local code = codes[at]
    local range = code % 10 < 8 and EIGHT_COLOURS[code - code % 10]
    if code == 0 then
      style = {}
    elseif TURNS_ON[code] then
      style[TURNS_ON[code]] = true
    elseif range then
      style[range[1]] = range[2] + code % 10
    elseif TAKES_COLOUR[code] ~= nil then
      local indexed = codes[at + 1] == 5
      if TAKES_COLOUR[code] then
        style[TAKES_COLOUR[code]] = indexed and indexed_colour((codes[at + 2] or 0) % 256)
          or hex(codes[at + 2], codes[at + 3], codes[at + 4])
      end
      at = at + (indexed and 2 or 4)
    end
    for _, name in ipairs(TURNS_OFF[code] or {}) do
      style[name] = nil
    end
    at = at + 1
  end
  return next(style) and style or nil
end

---@param text string
---@param at integer just after an escape byte
---@return string
local function sequence_at(text, at)
  return text:match(SEQUENCES[1], at)
    or text:match(SEQUENCES[2], at)
    or text:match(SEQUENCES[3], at)
end

--- The text as it would stand on a screen, in pieces of one style each.
---@param text string
---@param style? synapsys.server.Style what the text before it left in force
---@return synapsys.server.Span[] spans
---@return synapsys.server.Style? style what it leaves in force
function terminal.spans(text, style)
  local spans, at, line_start, rewound = {}, 1, 1, false
  while at <= #text do
    local stop = text:find("[%z\1-\8\10-\31\127]", at) or #text + 1
    if stop > at then
      -- A progress bar redraws its line after a carriage return: the last drawing stands.
      while rewound and #spans >= line_start do
        spans[#spans] = nil
      end
      local erased = text:byte(stop) == 8 -- by a backspace, as a manual page's bold is
      local piece = text:sub(at, stop - 1)
      piece = erased and piece:gsub("[^\128-\191][\128-\191]*$", "") or piece
      spans[#spans + 1], rewound = { text = piece, style = style }, false
    end
    local control = text:sub(stop, stop)
    at = stop + 1
    if control == "\27" then
      local sequence = sequence_at(text, at)
      local parameters = sequence:match("^%[([%d;:]*)m$")
      at = at + #sequence
      if parameters then
        style = restyled(style, parameters)
      end
    elseif control == "\r" then
      rewound = true
    elseif control == "\n" then
      spans[#spans + 1] = { text = "\n" }
      line_start, rewound = #spans + 1, false
    end
  end
  return spans, style
end

--- The text that `spans` would show, without its styles.
---@param text string
---@return string
function terminal.plain(text)
  if not text:find(CONTROL) then
    return text
  end
  local pieces = {}
  for index, span in ipairs((terminal.spans(text))) do
    pieces[index] = span.text
  end
  return table.concat(pieces)
end

return terminal
