// Building the document. Strings only ever become text nodes, never markup.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** Gives an element a bar of some length from 0 to 1. @param {HTMLElement} target @param {number} length */
function withBar(target, length) {
  target.classList.add("barred");
  target.style.setProperty("--length", `${Math.min(length, 1) * 100}%`);
  return target;
}

/** A link that selects a function, so that the browser's Back button works. @param {number} id */
function functionLink(id) {
  const link = element("a", "name", functions.name[id]);
  link.href = `#f${id}`;
  link.title = functions.name[id];
  return link;
}

/** @param {"td" | "span"} tag @param {number} change */
function changeElement(tag, change, measure = state.measure) {
  return element(tag, `number ${change > 0 ? "more" : "less"}`, changeText(change, measure));
}

/**
 * Fills a group of radio buttons, and hides it if there is no choice.
 * @param {string} id @param {string[]} labels @param {(index: number) => void} onChoice
 */
function fillSwitch(id, labels, onChoice, chosen = 0) {
  const options = labels.map((label, index) => {
    const input = element("input", "");
    Object.assign(input, { type: "radio", name: id, checked: index === chosen });
    input.addEventListener("change", () => onChoice(index));
    return element("label", "", input, label);
  });
  byId(id).replaceChildren(...options);
  byId(id).hidden = labels.length < 2;
}

/** Chooses the next option of a group of radio buttons. @param {string} id */
function advanceSwitch(id) {
  const inputs = [...byId(id).querySelectorAll("input")];
  inputs[(inputs.findIndex((input) => input.checked) + 1) % inputs.length]?.click();
}

/** Scrolls `scroller` alone, and not the page. @param {Element} scroller @param {Element} row */
function reveal(scroller, row) {
  const [outer, inner] = [scroller, row].map((part) => part.getBoundingClientRect());
  const margin = Math.min(60, outer.height / 4);
  if (inner.top < outer.top + margin || inner.bottom > outer.bottom - margin) {
    scroller.scrollTop += inner.top - outer.top - outer.height / 2;
  }
}
