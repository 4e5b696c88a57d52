local duration = require("synapsys.options.duration")
local settings = require("synapsys.options.settings")
local synapsys = require("synapsys")

local TOKEN = "syn_secret_51d2"

describe("settings", function()
  local environment, getenv

  before_each(function()
    environment = { SYNAPSYS_CORE_URL = "https://core.example", SYNAPSYS_WORKER_NAME = "shop" }
    getenv = stub(os, "getenv", function(name)
      return environment[name]
    end)
  end)
  after_each(function()
    getenv:revert()
    settings.override(nil)
  end)

  local function refusal(options)
    local ok, problem = pcall(synapsys.new, options)
    assert.is_false(ok)
    assert.matches("^%[Synapsys%] ", problem)
    assert.not_matches(TOKEN, problem)
    return problem
  end

  it("have the defaults of the official SDKs", function()
    local values = settings.resolve()
    assert.same(
      { true, 5, false, 2, 5, 10, true, "info", false, io.popen("uname -n"):read("*l") },
      {
        values.enabled,
        values.heartbeat_interval,
        values.fail_fast,
        values.connect_timeout,
        values.request_timeout,
        values.shutdown_timeout,
        values.capture_console,
        values.log_level,
        values.eager_heartbeats,
        values.host,
      }
    )
  end)

  it("prefer an option to a variable, and say where each came from", function()
    environment.SYNAPSYS_FAIL_FAST = "true"
    local values, sources = settings.resolve({ fail_fast = false })
    assert.is_false(values.fail_fast)
    assert.same(
      { "option", "SYNAPSYS_CORE_URL", "default" },
      { sources.fail_fast, sources.core_url, sources.host }
    )
  end)

  it("take values as people type them", function()
    environment = {
      SYNAPSYS_CORE_URL = " HTTPS://core.example/ops//\r\n",
      SYNAPSYS_CORE_TOKEN = TOKEN .. "\r",
      SYNAPSYS_WORKER_NAME = "\tà la carte ",
      SYNAPSYS_HEARTBEAT_INTERVAL = "1M 30S",
      SYNAPSYS_CAPTURE_CONSOLE = " Off",
      SYNAPSYS_FAIL_FAST = "YES",
      SYNAPSYS_LOG_LEVEL = "Warn",
      SYNAPSYS_LOG_BATCH_LINES = "200 ",
      SYNAPSYS_ENABLED = "  ",
    }
    local values = settings.resolve()
    assert.same(
      { "HTTPS://core.example/ops", TOKEN, "à la carte", 90, false, true, "warn", 200, true },
      {
        values.core_url,
        values.core_token,
        values.worker_name,
        values.heartbeat_interval,
        values.capture_console,
        values.fail_fast,
        values.log_level,
        values.log_batch_lines,
        values.enabled,
      }
    )
  end)

  it("take a variable without the quotes that an env file left on it", function()
    environment = {
      SYNAPSYS_CORE_URL = '"https://core.example"\r',
      SYNAPSYS_CORE_TOKEN = "'" .. TOKEN .. "'",
      SYNAPSYS_WORKER_NAME = [["Ann's "shop""]],
      SYNAPSYS_HOST = [["web-1']],
      SYNAPSYS_HEARTBEAT_INTERVAL = '" 7s "',
      SYNAPSYS_FAIL_FAST = '""',
    }
    local values = settings.resolve()
    assert.same({ "https://core.example", TOKEN }, { values.core_url, values.core_token })
    assert.same({ [[Ann's "shop"]], [["web-1']] }, { values.worker_name, values.host })
    assert.same({ 7, false }, { values.heartbeat_interval, values.fail_fast })
    assert.equal('"shop"', settings.resolve({ worker_name = '"shop"' }).worker_name)
  end)

  it("take a level by the names that other libraries give it", function()
    local levels = { WARNING = "warn", Fatal = "error", trace = "debug", off = "silent" }
    for given, level in pairs(levels) do
      assert.equal(level, settings.resolve({ log_level = given }).log_level)
    end
  end)

  it("refuse a bare number that may be milliseconds, and show both spellings", function()
    for name in
      ("heartbeat_interval connect_timeout request_timeout shutdown_timeout"):gmatch("%S+")
    do
      assert.equal(
        "[Synapsys] "
          .. name
          .. ' (an option of synapsys.new) must be written with a unit: "5000s" '
          .. 'for seconds, or "5000ms" for milliseconds; got 5000',
        refusal({ [name] = 5000 })
      )
      assert.matches('"1000ms"', refusal({ [name] = 1000.0 }))
      assert.matches(
        '"5s" for seconds, or "5ms" for milliseconds; got "5"$',
        refusal({ [name] = "5" })
      )
      assert.equal(999, settings.resolve({ [name] = 999 })[name])
      assert.equal(5000, settings.resolve({ [name] = "5000s" })[name])
    end
  end)

  it("name the setting, its source and what is expected", function()
    assert.equal(
      "[Synapsys] heartbeat_interval (an option of synapsys.new) must be a whole number of "
        .. "seconds; got 1.5",
      refusal({ heartbeat_interval = 1.5 })
    )
    environment.SYNAPSYS_REQUEST_TIMEOUT = "30"
    assert.matches(
      'request_timeout %(from SYNAPSYS_REQUEST_TIMEOUT%) .*"30s".*"30ms".*got "30"',
      refusal()
    )
  end)

  it("refuse each wrong value", function()
    for _, case in ipairs({
      { "core_url", "core.example", "starts with http" },
      { "core_url", "ftp://core.example", "starts with http" },
      { "core_url", "https://me:" .. TOKEN .. "@core.example", "without a user name" },
      { "core_url", "https://core.example/?t=" .. TOKEN, "query" },
      { "core_url", "https://core.example/#top", "fragment" },
      { "core_url", "https://core.example/a\r\nX: 1", "valid URL" },
      { "core_url", "https://core.example:99999", "valid URL" },
      { "core_token", TOKEN .. "\r\nX-Injected: 1", "without spaces or line breaks" },
      { "core_token", "Bearer " .. TOKEN, 'without "Bearer"' },
      { "worker_name", ("x"):rep(256), "1 to 255 bytes" },
      { "worker_name", "caf\233", "valid UTF%-8" },
      { "host", "a\nb", "control characters" },
      { "enabled", "maybe", "true or false" },
      { "heartbeat_interval", 0, "more than zero" },
      { "connect_timeout", 0 / 0, "zero or more" },
      { "shutdown_timeout", math.huge, "at most a day" },
      { "log_level", "loud", "one of debug" },
      { "logger", {}, "debug, info, warn and error methods" },
      { "ca_file", "/no/such/file", "readable file.*No such file" },
      { "client_cert", "/", "readable file" },
      { "client_key", "Makefile", "client_cert must be set too" },
      { "proxy", "http://me:" .. TOKEN .. "@a b", "proxy's URL" },
      { "log_queue_bytes", 1.5, "whole number from" },
      { "returns", {}, "synapsys.cheetah" },
    }) do
      assert.matches(case[1] .. ".*" .. case[3], refusal({ [case[1]] = case[2] }))
    end
    assert.matches("takes a table", refusal("shop"))
  end)

  it("never show the token, wherever it was pasted", function()
    environment.SYNAPSYS_CORE_TOKEN, environment.SYNAPSYS_FAIL_FAST = TOKEN, TOKEN
    assert.matches('got "%[token%]"', refusal())
  end)

  it("suggest the nearest name for an unknown option, even when disabled", function()
    assert.matches("'worker_name'%?", refusal({ workerName = "a", enabled = false }))
    assert.matches("'core_url'%?", refusal({ url = "a" }))
    assert.matches("'heartbeat_interval'%?", refusal({ hearbeat_interval = 1 }))
  end)

  it("list the options instead, for one that resembles none", function()
    for _, name in ipairs({ "restart", "port", "cron", "id", "name_of_the_rose", 1 }) do
      local problem = refusal({ [name] = true })
      assert.matches(
        "has no option '" .. name .. "'; its options are core_url, core_token, ",
        problem
      )
    end
  end)

  it("require the URL and the name, unless disabled", function()
    environment = {}
    assert.matches("core_url is required.*SYNAPSYS_CORE_URL", refusal())
    assert.matches("worker_name is required", refusal({ core_url = "http://core" }))
    assert.equal("disabled", synapsys.new({ enabled = false }):status().connection)
  end)

  it("cause a warning for a missing token, or one sent in the clear beyond loopback", function()
    local function concern(url, token)
      return settings.concern((settings.resolve({ core_url = url, core_token = token })))
    end
    assert.matches("core_token is not set", concern("https://core.example"))
    assert.matches("in the clear", concern("http://127.0.0.1.example", TOKEN))
    for _, url in ipairs({
      "https://a.example",
      "http://localhost:1",
      "http://127.9.0.1",
      "http://[::1]",
    }) do
      assert.is_nil(concern(url, TOKEN))
    end
  end)

  it("can be rewritten by a launcher, without touching the caller's table", function()
    settings.override(function(options)
      options.worker_name = "dev-" .. options.worker_name
      return options
    end)
    local options = { worker_name = "shop" }
    assert.same(
      { "dev-shop", "shop" },
      { settings.resolve(options).worker_name, options.worker_name }
    )
  end)
end)

describe("a duration", function()
  it("is a number of seconds, or text with units", function()
    for text, seconds in pairs({
      ["250ms"] = 0.25,
      ["1m30s"] = 90,
      ["1.5h"] = 5400,
      [".5s"] = 0.5,
      ["3000ms"] = 3,
      [" 2 Days "] = 172800,
      ["5 min"] = 300,
      ["0s"] = 0,
      ["20µs"] = 2e-5,
    }) do
      assert.equal(seconds, duration.seconds(text), text)
    end
  end)

  it("is never a bare string of digits, or anything else", function()
    for _, value in ipairs({
      "30",
      "",
      " ",
      "s",
      "1m30",
      "-1s",
      "1,5s",
      "1..5s",
      "1e3s",
      -1,
      {},
      true,
    }) do
      assert.is_nil((duration.seconds(value)), tostring(value))
    end
  end)
end)
