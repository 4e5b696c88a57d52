-- The ways in which a peer can treat a request whose head it has read. `answer()` reads
-- the body, lets the application act on it, and returns the status and the reply. The connection
-- is kept only if the function returns true.
local faults = {}

local function head(status, ...)
  return table.concat({ ("HTTP/1.1 %d Status"):format(status), ... }, "\r\n") .. "\r\n\r\n"
end

local function reply(status, body, ...)
  return head(status, "Content-Length: " .. #body, ...) .. body
end

local function instead(status, body)
  return function(link, request)
    link:read(request.size)
    link:write(reply(status, body, "Connection: close"))
  end
end

local function forever(link, piece)
  while true do
    link:write(piece)
    link:sleep(0)
  end
end

function faults.none(link, _, answer)
  link:write(reply(answer()))
  return true
end

faults.unavailable = instead(503, "starting\n")
faults.too_large = instead(413, "too large\n")
faults.wrong_page = instead(200, "<html>Sign in to use this network</html>")

function faults.no_keep_alive(link, _, answer)
  local status, body = answer()
  link:write(reply(status, body, "Connection: close"))
end

function faults.revoked(link, request, answer)
  request.headers.authorization = "Bearer revoked"
  faults.no_keep_alive(link, request, answer)
end

function faults.reset(link, request)
  link:read(math.min(math.floor(request.size / 2), 65536))
  link:reset_on_close()
end

function faults.lost_reply(_, _, answer)
  answer()
end

function faults.cut_reply(link, _, answer)
  link:write(reply(answer()):sub(1, -3))
end

function faults.silence(link, _, answer)
  answer()
  link:ignore()
end

function faults.drip(link, _, answer)
  local status, body = answer()
  link:write(head(status, "Content-Length: " .. #body))
  for byte in body:gmatch(".") do
    link:write(byte)
    link:sleep(1)
  end
end

function faults.endless_body(link, _, answer)
  link:write(head((answer()), "Transfer-Encoding: chunked"))
  forever(link, "10000\r\n" .. (" "):rep(0x10000) .. "\r\n")
end

function faults.endless_head(link, _, answer)
  link:write(head((answer())):sub(1, -3))
  forever(link, ("X-Filler: " .. ("x"):rep(1000) .. "\r\n"):rep(64))
end

return faults
