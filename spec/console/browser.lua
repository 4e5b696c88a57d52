-- A headless browser, driven through WebDriver. `devtools`, and what uses it, is Chromium's alone.
local Child = require("spec.support.child")
local client = require("spec.support.http_client")
local json = require("synapsys.json")
local mime = require("mime")
local system = require("spec.support.system")
local wait = require("spec.support.wait")

local Browser = {}
Browser.__index = Browser

Browser.KEYS = {
  TAB = "\238\128\132",
  ENTER = "\238\128\135",
  SHIFT = "\238\128\136",
  CONTROL = "\238\128\137",
  END = "\238\128\144",
  HOME = "\238\128\145",
  UP = "\238\128\147",
  DOWN = "\238\128\149",
}

local CHROMIUM_FLAGS = {
  "--headless=new",
  "--no-sandbox",
  "--disable-gpu",
  "--disable-dev-shm-usage",
  "--disable-smooth-scrolling",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
}

-- Firefox's own background requests go to a port of this machine on which nothing listens.
local function firefox_preferences()
  local port = system.free_port()
  return {
    ["network.proxy.type"] = 1,
    ["network.proxy.http"] = "127.0.0.1",
    ["network.proxy.http_port"] = port,
    ["network.proxy.ssl"] = "127.0.0.1",
    ["network.proxy.ssl_port"] = port,
    ["network.proxy.failover_direct"] = false,
    ["network.proxy.allow_bypass"] = false,
    ["network.dns.disabled"] = true,
    ["general.smoothScroll"] = false,
  }
end

local DRIVERS = {
  chromium = function(port)
    local options = { args = CHROMIUM_FLAGS }
    return { "chromedriver", "--port=" .. port },
      "successfully on port (%d+)",
      { ["goog:chromeOptions"] = options, ["goog:loggingPrefs"] = { browser = "ALL" } }
  end,
  firefox = function(port)
    local program = system.root .. "/build/tools/firefox/bin/geckodriver"
    local options = { args = { "-headless" }, prefs = firefox_preferences() }
    return { program, "--port=" .. port, "--websocket-port=" .. system.free_port() },
      "Listening on 127.0.0.1:(%d+)",
      { ["moz:firefoxOptions"] = options }
  end,
}

function Browser.start(kind)
  local folder = system.temp_folder()
  local words, ready, wanted = DRIVERS[kind](system.free_port())
  local driver = Child.start(words, { env = { TMPDIR = folder, HOME = folder } })
  local url = "http://127.0.0.1:" .. driver:prints(ready) .. "/session"
  local session = client.json("POST", url, { capabilities = { alwaysMatch = wanted } }).value
  local fields = { driver = driver, folder = folder, url = url .. "/" .. session.sessionId }
  fields.kind = kind
  return setmetatable(fields, Browser)
end

function Browser:post(path, body)
  local value = client.json("POST", self.url .. path, body or {}).value
  if value ~= json.null then
    return value
  end
end

function Browser:devtools(command, parameters)
  return self:post("/goog/cdp/execute", { cmd = command, params = parameters })
end

function Browser:resize(width, height, scale)
  local metrics = { width = width, height = height, deviceScaleFactor = scale or 1, mobile = false }
  self:devtools("Emulation.setDeviceMetricsOverride", metrics)
end

function Browser:prefer(scheme)
  local features = { { name = "prefers-color-scheme", value = scheme } }
  self:devtools("Emulation.setEmulatedMedia", { features = features })
end

function Browser:open(url)
  self:post("/url", { url = url })
end

function Browser:run(script, ...)
  return self:post("/execute/sync", { script = script, args = json.array({ ... }) })
end

-- The text of each displayed element that the selector matches.
function Browser:texts(selector)
  local script = [[return [...document.querySelectorAll(arguments[0])]
    .filter((element) => element.checkVisibility()).map((element) => element.textContent)]]
  return self:run(script, selector)
end

-- Waits until a displayed element that the selector matches has a text that `accepts`.
function Browser:awaits(selector, wanted, accepts)
  local seen
  local shown, found = pcall(wait.till, wanted, function()
    seen = self:texts(selector)
    for _, text in ipairs(seen) do
      if accepts(text) then
        return text
      end
    end
  end)
  if not shown then
    local instead = table.concat(seen or {}, "|"):sub(1, 300)
    error(("%s shows %q: %s"):format(selector, instead, found), 3)
  end
  return found
end

function Browser:shows(selector, text)
  self:awaits(selector, text, function(found)
    return found == text
  end)
end

function Browser:matches(selector, pattern)
  return (self:awaits(selector, pattern, function(found)
    return found:find(pattern)
  end))
end

-- Waits until a JavaScript expression is true.
function Browser:till(expression)
  wait.till(expression, function()
    return self:run("return Boolean(" .. expression .. ")")
  end)
end

-- Waits until a part of the output has been scrolled into view.
function Browser:sees(selector)
  self:till(([[(() => {
    const box = document.querySelector('%s')?.getBoundingClientRect();
    const view = document.getElementById("log").getBoundingClientRect();
    return box?.height > 0 && box.bottom > view.top && box.top < view.bottom;
  })()]]):format(selector))
end

-- Waits until the page has asked for the state twice more, and so has drawn one whole poll.
function Browser:polls()
  self:run("performance.clearResourceTimings()")
  self:till([[performance.getEntriesByType("resource")
    .filter(({ name }) => name.includes("/console/state")).length >= 2]])
end

function Browser:style(selector, property)
  local script = "return getComputedStyle(document.querySelector(arguments[0]))[arguments[1]]"
  return self:run(script, selector, property)
end

function Browser:click(selector)
  local _, id = next(self:post("/element", { using = "css selector", value = selector }))
  self:post("/element/" .. id .. "/click")
end

-- Presses each key in turn, with a modifier held down if one is given.
function Browser:press(keys, held)
  local actions = { held and { type = "keyDown", value = held } }
  for key in keys:gmatch("[^\128-\191][\128-\191]*") do
    actions[#actions + 1] = { type = "keyDown", value = key }
    actions[#actions + 1] = { type = "keyUp", value = key }
  end
  actions[#actions + 1] = held and { type = "keyUp", value = held }
  self:post("/actions", { actions = { { type = "key", id = "keyboard", actions = actions } } })
end

-- Moves the mouse to a character of an element's text, and there presses or releases its button.
function Browser:mouse(action, selector, offset)
  local point = self:run(
    [[const range = new Range();
    range.setStart(document.querySelector(arguments[0]).firstChild, arguments[1]);
    const { x, y, height } = range.getBoundingClientRect();
    return { type: "pointerMove", x: Math.round(x), y: Math.round(y + height / 2) }]],
    selector,
    offset
  )
  if self.kind == "chromium" then -- whose driver forgets between calls that a button is down
    local kind = ({ pointerDown = "mousePressed", pointerUp = "mouseReleased" })[action]
    local event = { type = kind or "mouseMoved", x = point.x, y = point.y, button = "left" }
    event.clickCount = 1
    return self:devtools("Input.dispatchMouseEvent", event)
  end
  local actions = { point, action and { type = action, button = 0 } }
  self:post("/actions", { actions = { { type = "pointer", id = "mouse", actions = actions } } })
end

-- Waits until pasting gives this text.
function Browser:pastes(text)
  self:run([[const box = document.body.appendChild(document.createElement("textarea"));
    Object.assign(box, { id: "paste", style: "position: fixed" })]])
  local pasted
  pcall(wait.till, "the clipboard", function()
    self:run("document.getElementById('paste').select()")
    self:press("v", Browser.KEYS.CONTROL)
    pasted = self:run("return document.getElementById('paste').value")
    return pasted == text
  end)
  self:run("document.getElementById('paste').remove()")
  local excerpt = pasted:sub(1, 60) .. " … " .. pasted:sub(-60)
  assert(pasted == text, ("pasted %d bytes, not %d: %s"):format(#pasted, #text, excerpt))
end

-- What the page has logged since the last call.
function Browser:messages()
  return self:post("/se/log", { type = "browser" })
end

function Browser:screenshot(path)
  system.write(path, (mime.unb64(client.json("GET", self.url .. "/screenshot").value)))
end

function Browser:close()
  client.json("DELETE", self.url)
  self.driver:close()
  system.remove(self.folder)
end

return Browser
