// Views describe elements, and patch() makes the page agree, so focus and typing survive live updates.
// Text only ever becomes a text node.

/** @typedef {Record<string, unknown>} Props */
/** @typedef {{ tag: string, props: Props, children: (View | string)[] }} View */
/** @typedef {View | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

const SVG = "http://www.w3.org/2000/svg";
/** What the user can change, so that the attribute no longer says it. */
const LIVE = ["value", "checked"];
const OWN = ["key", "mounted", "foreign"];
/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/**
 * An element. One whose `key` changes is made anew, and `mounted` is called once it is in the page. The children
 * of one that is `foreign` are left to other code.
 * @param {string} selector a tag with its classes, as `button.primary`
 * @param {Props} props
 * @param {Children} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || undefined }, children: flatten(children) };
}

/**
 * What is left out keeps its place as empty text, so its neighbours stay the same nodes when it appears.
 * @param {Children} children
 * @returns {(View | string)[]}
 */
function flatten(children) {
  return children.flatMap((child) => (Array.isArray(child) ? flatten(child) : child || ""));
}

/**
 * @param {Element | ShadowRoot} parent
 * @param {Children} children
 */
export function patch(parent, ...children) {
  const views = flatten(children);
  views.forEach((view, index) => {
    const old = parent.childNodes[index];
    const node = old && fits(old, view) ? old : create(view, parent);
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
    if (typeof view === "string") {
      if (node.nodeValue !== view) node.nodeValue = view;
      return;
    }
    update(/** @type {HTMLElement} */ (node), view);
    if (node !== old && typeof view.props.mounted === "function") view.props.mounted(node);
  });
  while (parent.childNodes.length > views.length) parent.lastChild?.remove();
}

/** @param {Node} node @param {View | string} view */
function fits(node, view) {
  const before = shown.get(node);
  return typeof view === "string" ? !before : before?.tag === view.tag && before.props.key === view.props.key;
}

/** @param {View | string} view @param {Node} parent */
function create(view, parent) {
  if (typeof view === "string") return document.createTextNode(view);
  const isDrawing = view.tag === "svg" || parent instanceof SVGElement;
  return isDrawing ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** @param {HTMLElement} element @param {View} view */
function update(element, view) {
  const before = shown.get(element)?.props ?? {};
  shown.set(element, view);
  // First, since a select takes only a value that one of its options has.
  if (!view.props.foreign) patch(element, view.children);
  for (const name of Object.keys({ ...before, ...view.props })) {
    const value = view.props[name];
    if (LIVE.includes(name) && view.tag !== "option") {
      if (Reflect.get(element, name) !== value) Reflect.set(element, name, value);
    } else if (value === before[name] || OWN.includes(name)) continue;
    else if (name.startsWith("on")) Reflect.set(element, name, value);
    else if (name === "style") element.style.cssText = String(value ?? "");
    else if (value === false || value === undefined || value === null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * A handler that gets a control's value.
 * @param {(value: string) => void} use
 */
export const withValue = (use) => (/** @type {{ target: HTMLInputElement }} */ event) => use(event.target.value);

/**
 * A handler that stands in for what the browser would do.
 * @param {() => void} act
 */
export const instead = (act) => (/** @type {Event} */ event) => {
  event.preventDefault();
  act();
};
