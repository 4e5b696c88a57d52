local RequestRig = require("spec.sdk.request_rig")
local system = require("spec.support.system")

describe("ctx:request", function()
  local job

  before_each(function()
    job = RequestRig.new()
  end)
  after_each(function()
    job:close()
  end)

  -- "/302?to" redirects there with that status, and anything else is answered.
  local function redirecting_site()
    return job:site(function(request)
      local status, location = request.path:match("^/(%d+)%?(.*)")
      request:respond(tonumber(status) or 200, "", status and { "Location: " .. location })
    end)
  end

  it("uses one connection for every method", function()
    local site = redirecting_site()
    job:run(function(ctx)
      for method in ("GET POST PUT PATCH DELETE HEAD OPTIONS"):gmatch("%u+") do
        assert(ctx:request({ url = site.url, method = method }))
      end
    end)
    assert.same({ 7, 1 }, { #site.requests, site.accepted })
  end)

  it("says that an unsafe request may have arrived, even if the server has since gone", function()
    local site
    site = job:site(function(request)
      return request.reused and site:set_listening(false) or request:respond(200)
    end)
    local outcome = job:run(function(ctx)
      assert(ctx:request(site.url))
      return ctx:request({ url = site.url, body = "order" })
    end)
    assert.matches("^network failure: .* may have arrived", outcome[2])
  end)

  it("joins a header that is folded over lines", function()
    local site = job:site(function(request)
      request:respond(200, "", { "X-Long: one", "\ttwo: three", "X-Next:" })
    end)
    local headers = job:run(function(ctx)
      return ctx:request(site.url).headers
    end)[1]
    assert.matches("^one%s+two: three$", headers["x-long"])
    assert.equal("", headers["x-next"])
  end)

  describe("with redirects", function()
    it("follows as many as it is told to, and says where it ended", function()
      local site = redirecting_site()
      local url = site.url .. "/301?/302?/a/../b%20c"
      local responses = job:run(function(ctx)
        return ctx:request(url),
          ctx:request({ url = url, redirects = 1 }),
          ctx:request({ url = url, redirects = 2 })
      end)
      for index, expected in ipairs({
        { 301 },
        { 302, site.url .. "/302?/a/../b%20c" },
        { 200, site.url .. "/b%20c" },
      }) do
        assert.same(expected, { responses[index].status, responses[index].url })
      end
    end)

    it("takes a Location with spaces and other alphabets", function()
      local site = job:site(function(request)
        request:respond(request.path == "/" and 302 or 200, "", { "Location: /café au%20lait" })
      end)
      job:run(function(ctx)
        return ctx:request({ url = site.url, redirects = 1 })
      end)
      assert.equal("/caf%c3%a9%20au%20lait", site.requests[2].path:lower())
    end)

    it("keeps or drops the method and the body as browsers do", function()
      local site, seen = redirecting_site(), {}
      local expected = {
        ["POST 301"] = "GET",
        ["POST 302"] = "GET",
        ["PUT 302"] = "PUT text/plain data",
        ["PUT 303"] = "GET",
        ["POST 307"] = "POST text/plain data",
        ["POST 308"] = "POST text/plain data",
      }
      job:run(function(ctx)
        for case in pairs(expected) do
          assert(ctx:request({
            url = site.url .. "/" .. case:match("%d+") .. "?/end",
            method = case:match("%u+"),
            headers = { ["Content-Type"] = "text/plain" },
            body = "data",
            redirects = 1,
          }))
          local last = site.requests[#site.requests]
          local words = { last.method, last.headers["content-type"] or "", last.body }
          seen[case] = table.concat(words, " "):match("(.-) *$")
        end
      end)
      assert.same(expected, seen)
    end)

    it("sends credentials within their origin, to no other, and not on coming back", function()
      local home, away = redirecting_site(), redirecting_site()
      local headers = { Cookie = "a", ["X-Api-Key"] = "b", Accept = "text/csv" }
      local url = home.url:gsub("//", "//me:secret@")
      job:run(function(ctx)
        for _, elsewhere in ipairs({ away.url, (away.url:gsub("^http:", "")) }) do
          local path = ("/302?/307?%s/302?%s/end"):format(elsewhere, home.url)
          assert(ctx:request({ url = url .. path, headers = headers, redirects = 3 }))
        end
      end)
      local function carried(site)
        local list = {}
        for index, request in ipairs(site.requests) do
          local seen = request.headers
          assert.equal("text/csv", seen.accept)
          list[index] = (seen.cookie or "")
            .. (seen["x-api-key"] or "")
            .. (seen.authorization or "")
        end
        return list
      end
      local all = "abBasic bWU6c2VjcmV0"
      assert.same({ all, all, "", all, all, "" }, carried(home))
      assert.same({ "", "" }, carried(away))
    end)

    it("follows none that leaves HTTP", function()
      local site = redirecting_site()
      local outcome = job:run(function(ctx)
        return ctx:request({ url = site.url .. "/302?file:///no/such/file", redirects = 1 })
      end)
      assert.same({ nil, "cannot follow the redirect: it is not to http or https" }, outcome)
    end)

    it("has one timeout for them all", function()
      local site = job:site(function(request)
        system.shell("sleep 0.05")
        request:respond(302, "", { "Location: /" })
      end)
      local outcome = job:run(function(ctx)
        return ctx:request({ url = site.url, redirects = 100, timeout = 0.3 })
      end)
      assert.matches("^timeout", outcome[2])
    end)
  end)

  describe("with compression", function()
    local packed = system.shell("head -c 100000 /dev/zero | gzip")
    local site

    before_each(function()
      site = job:site(function(request)
        local body = request.path == "/wrong" and "this is no gzip at all" or packed
        request:respond(200, body, { "Content-Encoding: gzip" })
      end)
    end)

    it("asks for it and unpacks it, counting unpacked bytes", function()
      local outcome = job:run(function(ctx)
        return ctx:request({ url = site.url, max_bytes = 100000 }),
          select(2, ctx:request({ url = site.url, max_bytes = 99999 })),
          select(2, ctx:request(site.url .. "/wrong"))
      end)
      assert.matches("gzip", site.requests[1].headers["accept-encoding"])
      assert.is_true(outcome[1].body == ("\0"):rep(100000))
      assert.same({}, outcome[1].headers)
      assert.equal("the reply is larger than 99999 bytes", outcome[2])
      assert.matches("^the reply cannot be unpacked %(set Accept%-Encoding", outcome[3])
    end)

    it("leaves it to a caller who sets Accept-Encoding or asks for a range", function()
      local responses = job:run(function(ctx)
        return ctx:request({ url = site.url, headers = { ["accept-ENCODING"] = "gzip" } }),
          ctx:request({ url = site.url, headers = { Range = "bytes=0-" } })
      end)
      for index, asked in ipairs({ "gzip", false }) do
        assert.equal(asked, site.requests[index].headers["accept-encoding"] or false)
        assert.equal(packed, responses[index].body)
        assert.equal("gzip", responses[index].headers["content-encoding"])
      end
    end)
  end)
end)
