local RequestRig = require("spec.sdk.request_rig")
local Rig = require("spec.sdk.rig")
local lfs = require("lfs")
local system = require("spec.support.system")
local testing = require("synapsys.testing")

local LARGE = ("0123456789abcdef"):rep(40000)

describe("ctx:request with files", function()
  local job, folder, path

  local function listing()
    return (system.shell("ls -A " .. folder):gsub("\n", " "))
  end

  local function only_the_old_file_is_left()
    job.rig.peer:till("the draft to go", function()
      return listing() == "file "
    end)
    assert.equal("old", system.read(path))
  end

  local function site_that_gives(status, body, headers)
    return job:site(function(request)
      request:respond(status, body, headers)
    end)
  end

  -- It sends the head and half of the body, and then the spec decides.
  local function halting_site()
    local site = job:site()
    function site.greet(link)
      link:read()
      link:write("HTTP/1.1 200 OK\r\nContent-Length: " .. 2 * #LARGE .. "\r\n\r\n" .. LARGE)
      site.halted = true
      link:ignore()
    end
    return site
  end

  local function till_halted(site)
    site:till("half of the body to be sent", function()
      return site.halted
    end)
  end

  before_each(function()
    job, folder = RequestRig.new(), system.temp_folder()
    path = system.write(folder .. "/file", "old")
  end)
  after_each(function()
    job:close()
    system.remove(folder)
  end)

  it("replaces the file behind a link, keeping its permissions, or makes a new one", function()
    local site = site_that_gives(200, LARGE)
    system.shell(("chmod 640 %s && ln -s file %s/link"):format(path, folder))
    local response = job:run(function(ctx)
      assert(ctx:request({ url = site.url, to_file = folder .. "/new" }))
      return ctx:request({ url = site.url, to_file = folder .. "/link" })
    end)[1]
    assert.same({ 200, "" }, { response.status, response.body })
    assert.is_true(system.read(path) == LARGE and system.read(folder .. "/new") == LARGE)
    assert.equal("rw-r-----", lfs.attributes(path, "permissions"))
    assert.equal("link", lfs.symlinkattributes(folder .. "/link", "mode"))
    assert.equal("file link new ", listing())
  end)

  it("gives any other status with its body, and leaves the file", function()
    local site = site_that_gives(404, "no such report")
    local response = job:run(function(ctx)
      return ctx:request({ url = site.url, to_file = path })
    end)[1]
    assert.same({ 404, "no such report" }, { response.status, response.body })
    only_the_old_file_is_left()
  end)

  it("leaves the file when the response is larger than max_bytes", function()
    local site = site_that_gives(200, LARGE)
    local outcome = job:run(function(ctx)
      return ctx:request({ url = site.url, to_file = path, max_bytes = #LARGE - 1 })
    end)
    assert.same({ nil, "the reply is larger than " .. #LARGE - 1 .. " bytes" }, outcome)
    only_the_old_file_is_left()
  end)

  it("leaves the file when the response is cut short", function()
    local site = halting_site()
    job:start(function(ctx)
      return ctx:request({ url = site.url, to_file = path })
    end)
    till_halted(site)
    site:drop_connections()
    assert.matches("^network failure", job:result()[2])
    only_the_old_file_is_left()
  end)

  it("leaves the file when the run is stopped", function()
    local site = halting_site()
    job:start(function(ctx)
      return ctx:request({ url = site.url, to_file = path })
    end)
    till_halted(site)
    job:stop()
    site:till("the connection to close", function()
      return not next(site.connections)
    end)
    only_the_old_file_is_left()
  end)

  it("leaves the file when no more can be written", function()
    local site, core = site_that_gives(200, LARGE), Rig.core()
    core.shell = 'ulimit -f 200 && exec "$@"'
    local child = core:launch(([[
      worker:progressive("job", function(ctx) print(ctx:request({ url = %q, to_file = %q })) end)
      worker:run()
    ]]):format(site.url, path))
    core:answer({ "job", "running", 1, 1 })
    site:till("the failure", function()
      return child:stdout():find("\n")
    end)
    assert.equal("nil\tcannot write " .. path .. ": File too large\n", child:stdout())
    only_the_old_file_is_left()
  end)

  it("sends a file, also again after a redirect", function()
    local site = job:site(function(request)
      request:respond(request.path == "/" and 307 or 201, "", { "Location: /here" })
    end)
    system.write(path, LARGE)
    local outcome = job:run(function(ctx)
      return ctx:request({ url = site.url, body_file = path, redirects = 1 }).status,
        ctx:request({ url = site.url, body_file = system.write(path, ""), method = "put" }).status
    end)
    assert.same({ 201, 307 }, outcome)
    local seen = {}
    for index, request in ipairs(site.requests) do
      seen[index] = { request.method, request.body == LARGE or request.body }
      assert.is_nil(request.headers["content-type"])
    end
    assert.same({ { "POST", true }, { "POST", true }, { "PUT", "" } }, seen)
  end)

  it("names a file that cannot be used, and sends nothing", function()
    local site, fifo = site_that_gives(200), folder .. "/fifo"
    system.shell("mkfifo " .. fifo)
    local function problem(ctx, field, name)
      return (select(2, ctx:request({ url = site.url, [field] = name })):gsub("/[^:]*/", ""))
    end
    local problems = job:run(function(ctx)
      return problem(ctx, "body_file", folder .. "/absent"),
        problem(ctx, "body_file", fifo),
        problem(ctx, "to_file", folder .. "/absent/file"),
        problem(ctx, "to_file", fifo),
        problem(ctx, "to_file", folder .. "/.")
    end)
    assert.same({
      "cannot read absent: No such file or directory",
      "cannot read fifo: it is not a regular file",
      "cannot write file: No such file or directory",
      "cannot write fifo: it is not a regular file",
      "cannot write .: Is a directory",
    }, problems)
    assert.equal(0, site.accepted)
  end)

  it("refuses options that cannot go together, and what is no path", function()
    for expected, request in pairs({
      ["not both"] = { body = "a", body_file = path },
      ["with HEAD"] = { method = "HEAD", to_file = path },
      ["to_file .* the path of a file"] = { to_file = "a\0b" },
      ["body_file .* the path of a file"] = { body_file = io.stdout },
    }) do
      request.url = "http://127.0.0.1:1"
      local outcome = testing.run(function(ctx)
        ctx:request(request)
      end)
      assert.matches(expected, outcome.error)
    end
  end)
end)
