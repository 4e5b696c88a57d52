-- A job that copies a paged API, four pages at a time. Register it with:
--   worker:progressive("catalogue", catalogue("https://shop.example/products", save))
local json = require("synapsys.json")

--- One attempt. A failure that may pass is `nil, err`, which ctx:retry tries again.
---@param ctx synapsys.Context
---@param url string
---@return synapsys.Response? response
---@return string? problem
local function attempt(ctx, url)
  local response, problem = ctx:timeout("10s", ctx.request, ctx, url)
  if response and (response.status == 429 or response.status >= 500) then
    return nil, "HTTP " .. response.status
  end
  return response, problem
end

---@param ctx synapsys.Context
---@param url string
---@param number integer
---@return { items: table[], pages: integer }? page
---@return string? problem
local function fetch_page(ctx, url, number)
  local response, problem = ctx:retry({ attempts = 4 }, attempt, ctx, url .. "?page=" .. number)
  if not response or response.status ~= 200 then
    return nil, ("page %d: %s"):format(number, problem or "HTTP " .. response.status)
  end
  return json.decode(response.body)
end

---@param url string
---@param save fun(items: table[])
---@return synapsys.Body
return function(url, save)
  return function(ctx)
    local first, problem = fetch_page(ctx, url, 1)
    if not first then
      return nil, problem
    end

    local done, items = 0, 0
    local function keep(page)
      save(page.items)
      done, items = done + 1, items + #page.items
      ctx:progress({ done = done, total = first.pages })
      return true
    end
    keep(first)

    local numbers = {}
    for number = 2, first.pages do
      numbers[#numbers + 1] = number
    end
    local kept
    kept, problem = ctx:map(numbers, function(number)
      local page, why_not = fetch_page(ctx, url, number)
      return page and keep(page), why_not
    end, { limit = 4 })
    return kept and { items = items }, problem
  end
end
