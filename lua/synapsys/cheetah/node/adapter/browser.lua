--- Projects `{ windows = [{ id, focused, tabs = [{ id, url, title, active }] }] }`.
--- Each tab is a context. An id may also be called `window_id` or `tab_id`.
local fields = require("synapsys.cheetah.node.fields")

local browser = {}

---@param report table
---@return boolean
function browser.matches(report)
  return report.state.windows ~= nil
end

-- Browsers number their windows and tabs, and the registries hold every id as text.
local function id_of(item, long_name)
  local id = item.id == nil and item[long_name] or item.id
  return fields.is_whole(id, 0) and ("%d"):format(id) or id
end

local function check_id(id, path, seen)
  if id ~= nil and type(id) ~= "string" then
    return path .. ".id must be a string or a whole number"
  end
  return fields.required(fields.name, id, path .. ".id") or fields.unique(id, path .. ".id", seen)
end

---@param report table
---@return synapsys.cheetah.Topology? topology
---@return string? problem
function browser.project(report)
  local windows, contexts, seen_windows, seen_tabs = {}, {}, {}, {}

  local function add_tab(tab, path)
    local id = id_of(tab, "tab_id")
    contexts[#contexts + 1] = {
      id = id,
      window_id = windows[#windows].id,
      url = tab.url,
      title = tab.title,
      active = tab.active,
    }
    return check_id(id, path, seen_tabs)
      or fields.optional(fields.string, tab.url, path .. ".url")
      or fields.optional(fields.string, tab.title, path .. ".title")
      or fields.optional(fields.boolean, tab.active, path .. ".active")
  end

  local function add_window(window, path)
    local id = id_of(window, "window_id")
    windows[#windows + 1] = { id = id, focused = window.focused }
    return check_id(id, path, seen_windows)
      or fields.optional(fields.boolean, window.focused, path .. ".focused")
      or window.tabs ~= nil and fields.each_object(window.tabs, path .. ".tabs", add_tab)
      or nil
  end

  local problem = fields.each_object(report.state.windows, "state.windows", add_window)
  if problem then
    return nil, problem
  end
  return { windows = windows, contexts = contexts }
end

return browser
