// The console's address: "#/view", then an optional "/id", then an optional "?name=value&…".

export function go(address) {
  location.hash = address;
}

export function readAddress() {
  const [path, ...query] = location.hash.split("?");
  const [, view, id] = path.split("/");
  return { view, id: id || undefined, params: new URLSearchParams(query.join("?")) };
}

/** Changes the parameters without drawing the view again. `isStep` lets Back undo the change. */
export function keepInAddress(params, { isStep = false } = {}) {
  const path = location.hash.split("?")[0] || "#/";
  const query = params.toString();
  history[isStep ? "pushState" : "replaceState"](null, "", query ? `${path}?${query}` : path);
}
