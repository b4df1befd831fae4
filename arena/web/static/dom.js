// DOM construction and text formatting. Strings become text nodes and are never parsed as HTML.

/** A child node. Falsy values other than 0 are skipped, which allows `condition && child`.
 * @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Omit<Partial<HTMLElementTagNameMap[Tag]>, "style"> & {css?: Record<string, string>}} props
 * @param {(Child | Child[])[]} children
 */
export function createElement(tag, { css = {}, ...props }, ...children) {
  const element = Object.assign(document.createElement(tag), props);
  for (const [name, value] of Object.entries(css)) element.style.setProperty(name, value);
  setChildren(element, ...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/** @param {Element} element @param {(Child | Child[])[]} children */
export function setChildren(element, ...children) {
  const nonEmpty = children.flat().filter((child) => child || child === 0);
  element.replaceChildren(
    ...nonEmpty.map((child) => (child instanceof Node ? child : String(child))),
  );
}

/** @param {string} className @param {(Child | Child[])[]} children */
export const createDiv = (className, ...children) =>
  createElement("div", { className }, ...children);

/** @param {string} className @param {(Child | Child[])[]} children */
export const createSpan = (className, ...children) =>
  createElement("span", { className }, ...children);

/** @param {string} className @param {(Child | Child[])[]} children */
export const createParagraph = (className, ...children) =>
  createElement("p", { className }, ...children);

/** Create an empty paragraph for error messages, which screen readers announce. */
export const createErrorAlert = () =>
  createElement("p", { className: "error-message", role: "alert" });

/** @param {Child | Child[]} label @param {(event: MouseEvent) => unknown} onclick */
export const createButton = (label, onclick, className = "") =>
  createElement("button", { type: "button", onclick, className }, label);

/** @param {string} label @param {Child[]} controls */
export const createField = (label, ...controls) =>
  createElement("label", {}, createSpan("caption", label), controls);

/** Return the URL fragment for `page`, omitting the empty values of `query`.
 * @param {string} page @param {Record<string, string | number>} query */
export function buildHref(page, query = {}) {
  const entries = Object.entries(query).filter(([, value]) => value !== "");
  const queryString = new URLSearchParams(
    entries.map(([name, value]) => [name, String(value)]),
  ).toString();
  return `#/${page}${queryString && "?"}${queryString}`;
}

/** @param {Child | Child[]} label @param {string} page
 * @param {Record<string, string | number>} query */
export const createLink = (label, page, query = {}, className = "") =>
  createElement("a", { href: buildHref(page, query), className }, label);

/**
 * @param {[value: string | number, label: string][]} options
 * @param {string | number} selectedValue
 * @param {(value: string) => unknown} onChange
 */
export function createSelect(options, selectedValue, onChange, ariaLabel = "") {
  const optionElements = options.map(([value, label]) =>
    createElement(
      "option",
      { value: String(value), selected: String(value) === String(selectedValue) },
      label,
    ),
  );
  const select = createElement("select", { ariaLabel: ariaLabel || null }, optionElements);
  select.onchange = () => onChange(select.value);
  return select;
}

/**
 * @param {string[]} headings The prefix ">" right-aligns a column, and the prefix "~" hides it on
 *   narrow screens.
 * @param {(Child | Child[])[][]} rows
 */
export function createTable(headings, rows) {
  const columnClasses = headings.map(
    (heading) =>
      `${heading.includes(">") ? "numeric" : ""} ${heading.includes("~") ? "desktop-only" : ""}`,
  );
  const headerCells = headings.map((heading, column) =>
    createElement("th", { className: columnClasses[column] }, heading.replace(/^[>~]+/, "")),
  );
  const bodyRows = rows.map((row) => {
    const cells = row.map((cell, column) =>
      createElement("td", { className: columnClasses[column] }, cell),
    );
    return createElement("tr", {}, cells);
  });
  const head = createElement("thead", {}, createElement("tr", {}, headerCells));
  return createDiv(
    "scroll",
    createElement("table", {}, head, createElement("tbody", {}, bodyRows)),
  );
}

/** @param {Child | Child[]} title @param {(Child | Child[])[]} children */
export const createCard = (title, ...children) =>
  createElement(
    "section",
    { className: "card" },
    title && createElement("h2", {}, title),
    ...children,
  );

/** The serialized dependencies of each element's last render. @type {WeakMap<Element, string>} */
const renderKeys = new WeakMap();

/**
 * Replace the children of `element` with `render()`, but only if `dependencies` changed since the
 * last call. Replacing a button on every frame would lose clicks.
 * @param {Element} element @param {unknown} dependencies @param {() => Child | Child[]} render
 */
export function renderIfChanged(element, dependencies, render) {
  const key = JSON.stringify(dependencies);
  if (renderKeys.get(element) !== key) setChildren(element, render());
  renderKeys.set(element, key);
}

/** @param {number} value */
export const formatInteger = (value) =>
  (Math.round(value) || 0).toLocaleString("en").replace("-", "−");

/** @param {number} unixSeconds */
export const formatTimestamp = (unixSeconds) =>
  new Date(1000 * unixSeconds).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
  });

/** @param {unknown} error */
export const formatError = (error) => `Error: ${error instanceof Error ? error.message : error}.`;

/** @param {string} text */
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {number} value @param {number} min @param {number} max */
export const clamp = (value, min, max) => Math.max(min, Math.min(value, max));
