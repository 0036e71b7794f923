// Calls to the API. The token is kept for this tab alone.

export const token = {
  get: () => sessionStorage.getItem("token"),
  /** @param {string | null} value */
  set(value) {
    if (value) sessionStorage.setItem("token", value);
    else sessionStorage.removeItem("token");
  },
};

/**
 * The answer's JSON. A problem is thrown, with its `status`.
 * @param {string} path @param {string} [method] @param {object} [body] @returns {Promise<any>}
 */
export async function api(path, method = "GET", body = undefined) {
  const headers = { authorization: `Bearer ${token.get()}` };
  const response = await fetch(`v1/${path}`, { method, headers, body: body && JSON.stringify(body) });
  const answer = response.status === 204 ? null : await response.json();
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.detail), { status: response.status });
}

/** Every item of a list that comes in pages. @param {string} path @returns {Promise<any[]>} */
export async function all(path) {
  const items = [];
  let after = "";
  while (after !== null) {
    const page = await api(`${path}?limit=1000&after=${encodeURIComponent(after)}`);
    items.push(...page.items);
    after = page.next;
  }
  return items;
}
