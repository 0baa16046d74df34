// Elements are made here, from text and other elements. No string is ever parsed as HTML.

export const byId = (id) => document.getElementById(id);

/** `make("p.note", {title: "…"}, "text", child)`. The properties are optional. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.filter((child) => child !== null));
  return element;
}

export function makeSvg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  element.append(...children);
  return setAttributes(element, attributes);
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** A column's name as children that wrap between its words, in snake_case and CamelCase too. */
export const breakable = (name) =>
  name.split(/(?<=_)|(?<=[a-z])(?=[A-Z])/).flatMap((word, place) => (place ? [make("wbr"), word] : [word]));

export function setOptions(select, options) {
  select.replaceChildren();
  for (const option of options) select.add(option);
}

/** Keeps one element for each key, so that it glides to its new place rather than being drawn afresh. */
export class Keyed {
  #elements = new Map();

  constructor(parent, create) {
    this.parent = parent;
    this.create = create;
  }

  /** Calls `update(element, item, place)` for each item. Elements already in order are not moved. */
  show(items, update) {
    const wanted = new Set(items.map((item) => item.key));
    for (const [key, element] of this.#elements) {
      if (wanted.has(key)) continue;
      element.remove();
      this.#elements.delete(key);
    }
    let next = this.parent.firstElementChild;
    items.forEach((item, place) => {
      if (!this.#elements.has(item.key)) this.#elements.set(item.key, this.create());
      const element = this.#elements.get(item.key);
      update(element, item, place);
      if (element === next) next = next.nextElementSibling;
      else this.parent.insertBefore(element, next);
    });
  }
}

/** A share as a CSS length. */
export const length = (share) => `${(100 * share).toFixed(3)}%`;
