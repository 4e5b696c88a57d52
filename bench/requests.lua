-- A body's requests and sockets, beside libcurl and LuaSocket alone.
local Child = require("spec.support.child")
local Site = require("bench.requests.site")
local measure = require("bench.measure")
local native = require("synapsys.native")
local procfs = require("spec.support.procfs")
local socket = require("socket")
local system = require("spec.support.system")

local REQUESTS, ROUND_TRIPS, WAKES = 2000, 5000, 2000

local ECHO = [[
  local listener = assert(require("socket").bind("127.0.0.1", 0))
  io.stderr:write("port ", (select(2, listener:getsockname())), ".")
  while true do
    local client = listener:accept()
    repeat local line = client:receive() until not (line and client:send(line .. "\n"))
  end
]]

local function microseconds_each(count, fn)
  local began = native.now()
  for _ = 1, count do
    fn()
  end
  return (native.now() - began) / count * 1e6
end

local function shell(...)
  local output, status = system.shell(string.format(...))
  assert(status == 0, output)
  return output
end

local function bare_microseconds(site, url, count, at_once, body)
  return 1e6
    * shell(
      "build/bench/requests_floor %s %s %d %d %s",
      url,
      site.ca_file,
      count,
      at_once,
      body or ""
    )
end

local function request_row(ctx, site, scheme, body)
  local url = site[scheme] .. "/small"
  local request = { url = url, body = body, ca_file = scheme == "https" and site.ca_file or nil }
  local what = "`ctx:request`, %s over %s, against a kept-alive libcurl loop"
  return measure.compare(what:format(body and "POST" or "GET", scheme:upper()), "µs", function()
    return bare_microseconds(site, url, REQUESTS, 1, body)
  end, function()
    return microseconds_each(REQUESTS, function()
      assert(assert(ctx:request(request)).status == 200)
    end)
  end, 1.5)
end

local function rate_row(what, unit, floor, measured)
  local row = measure.compare(what, unit, floor, measured)
  row.at_least = 0.8
  return row
end

local function memory_row(ctx, what, field, fn)
  local function mebibytes()
    ctx:sleep(0) -- until then LuaJIT may find the last response in a dead slot of a stack
    collectgarbage()
    collectgarbage()
    return procfs.number("self", field) / 1024
  end
  local before = mebibytes()
  fn()
  local after = mebibytes()
  return {
    what = what,
    unit = "MiB",
    floor = before,
    measured = after,
    excess = after - before,
    at_most = 1,
  }
end

local function at_once_rows(rows, ctx, site)
  local urls = {}
  for index = 1, 5 * REQUESTS do
    urls[index] = site.http .. "/small"
  end
  local function get(url)
    return assert(ctx:request(url)).status
  end
  local function get_all()
    ctx:map(urls, get, { limit = 100 })
  end
  rows[#rows + 1] = rate_row(
    "100 requests at once through `ctx:map`, against a libcurl multi loop",
    "a second",
    function()
      return 1e6 / bare_microseconds(site, urls[1], #urls, 100)
    end,
    function()
      return #urls * 1e6 / microseconds_each(1, get_all)
    end
  )
  local what = "Memory after 30,000 more requests, 100 at once, against before them"
  rows[#rows + 1] = memory_row(ctx, what, "RssAnon", function()
    for _ = 1, 30000 / #urls do
      get_all()
    end
  end)
end

local function download_rows(rows, ctx, site)
  local url, path = site:file(1024), site.folder .. "/download"
  local function rate_of(download)
    return function()
      os.remove(path)
      return 1024e6 / microseconds_each(1, download)
    end
  end
  local function download()
    assert(assert(ctx:request({ url = url, to_file = path })).status == 200)
  end
  rows[#rows + 1] = memory_row(ctx, "Peak memory, once 1 GiB has gone to a file", "VmHWM", download)
  rows[#rows + 1] = rate_row(
    "A 1 GiB `to_file`, against `curl -o`",
    "MiB/s",
    rate_of(function()
      shell("curl -fsS --noproxy '*' -o %s %s", path, url)
    end),
    rate_of(download)
  )
  os.remove(path)
end

-- malloc keeps some of what Lua's own strings have used, which the second row leaves out.
local function large_response_rows(rows, ctx, site)
  local function fetch(mebibytes)
    local response = assert(ctx:request({ url = site:file(mebibytes), max_bytes = 2 ^ 30 }))
    assert(#response.body == mebibytes * 2 ^ 20)
  end
  local function each_size(fn)
    for _, mebibytes in ipairs({ 20, 1, 8, 20 }) do
      fn(mebibytes)
      ctx:sleep(0)
      collectgarbage()
    end
  end
  rows[#rows + 1] = memory_row(ctx, "Memory, once a 500 MiB response is gone", "RssAnon", function()
    fetch(500)
  end)
  local text = ("x"):rep(40 * 2 ^ 20)
  each_size(function(mebibytes)
    return text:sub(1, mebibytes * 2 ^ 20)
  end)
  local what = "Memory after responses of 1 to 20 MiB, against making such strings"
  rows[#rows + 1] = memory_row(ctx, what, "RssAnon", function()
    each_size(fetch)
  end)
end

local function round_trip_row(ctx)
  local echo = Child.lua(ECHO)
  local port = echo:prints("port (%d+)%.")
  local function time_on(client)
    assert(client:connect("127.0.0.1", port))
    local each = microseconds_each(ROUND_TRIPS, function()
      client:send("ping\n")
      assert(client:receive())
    end)
    client:close()
    return each
  end
  local row = measure.compare(
    "A round trip on `ctx:socket`, against blocking LuaSocket",
    "µs",
    function()
      return time_on(socket.tcp())
    end,
    function()
      return time_on(ctx:socket(socket.tcp()))
    end,
    2
  )
  echo:close()
  return row
end

-- Ten tasks pass a datagram round a ring, beside others that wait for one which never comes.
local function microseconds_a_wake(ctx, count)
  local sockets, tasks, wakes, ended = {}, {}, 0, nil
  for index = 1, count do
    sockets[index] = socket.udp()
    assert(sockets[index]:setsockname("127.0.0.1", 0))
  end
  for index, own in ipairs(sockets) do
    local _, port = sockets[index % 10 + 1]:getsockname()
    tasks[index] = ctx:spawn(function()
      while ctx:poll(own, "r") and own:receive() and wakes < WAKES do
        wakes = wakes + 1
        own:sendto("x", "127.0.0.1", port)
      end
      ended = native.now()
    end)
  end
  ctx:sleep(0.2)
  local began = native.now()
  sockets[1]:sendto("x", sockets[1]:getsockname())
  tasks[WAKES % 10 + 1]:wait()
  local each = (ended - began) / WAKES * 1e6
  for index, task in ipairs(tasks) do
    task:cancel()
    sockets[index]:close()
  end
  return each
end

local function wake_row(ctx)
  return measure.compare("A wake among 5,000 polls, against one among 10", "µs", function()
    return microseconds_a_wake(ctx, 10)
  end, function()
    return microseconds_a_wake(ctx, 5000)
  end, 1.3)
end

return function()
  local rows, site = {}, Site.start()
  site:run(function(ctx)
    for _, scheme in ipairs({ "http", "https" }) do
      rows[#rows + 1] = request_row(ctx, site, scheme)
      rows[#rows + 1] = request_row(ctx, site, scheme, "id=17")
    end
    download_rows(rows, ctx, site)
    at_once_rows(rows, ctx, site) -- first, as the collector stays lazy after large strings
    large_response_rows(rows, ctx, site)
    rows[#rows + 1] = round_trip_row(ctx)
    rows[#rows + 1] = wake_row(ctx)
  end)
  return rows
end
