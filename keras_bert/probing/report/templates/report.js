"use strict";
// Users' text enters the page through textContent and text nodes only.

const dataOf = (parent) => JSON.parse(parent.querySelector("script").textContent);

function press(buttons, chosen) {
  buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
}

/** Calls `show` with the index that the section's list, or its arrows, have chosen. */
function onChoice(section, show) {
  const list = section.querySelector("select");
  list.addEventListener("change", () => show(list.selectedIndex));
  for (const button of section.querySelectorAll("[data-move]")) {
    button.addEventListener("click", () => {
      list.selectedIndex = (list.selectedIndex + list.length + Number(button.dataset.move)) % list.length;
      show(list.selectedIndex);
    });
  }
  show(list.selectedIndex);
}

function setUpGallery(gallery) {
  const slides = gallery.querySelectorAll(".slide");
  onChoice(gallery, (chosen) => slides.forEach((slide, index) => (slide.hidden = index !== chosen)));
}

function setUpMap(map) {
  const { uses, layouts } = dataOf(map);
  const dots = map.querySelectorAll(".use");
  const buttons = map.querySelectorAll("[data-layout]");
  const place = (chosen) => {
    press(buttons, chosen);
    layouts[chosen].forEach(([x, y], index) => (dots[index].style.transform = `translate(${x}px, ${y}px)`));
  };
  buttons.forEach((button, index) => button.addEventListener("click", () => place(index)));
  place(layouts.length - 1);

  dots.forEach((dot, index) =>
    dot.addEventListener("pointerenter", () => {
      map.querySelector(".chosen")?.classList.remove("chosen");
      dot.classList.add("chosen");
      const word = Object.assign(document.createElement("mark"), { textContent: uses[index].word });
      map.querySelector(".sentence").replaceChildren(uses[index].before, word, uses[index].after);
    }),
  );
  map.querySelector("input").addEventListener("input", ({ target }) => {
    uses.forEach(({ before, word, after }, index) => {
      const matches = (before + word + after).toLowerCase().includes(target.value.toLowerCase());
      dots[index].classList.toggle("faded", !matches);
    });
  });
}

function shape(parent, name, attributes) {
  const element = document.createElementNS(parent.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return parent.appendChild(element);
}

/** The tokens to show, and what `paid(head, from, to)` among them, from 0 to 1. */
function attentionOf(view, hideEnds) {
  const bytes = Uint8Array.from(atob(view.attention), (letter) => letter.charCodeAt(0));
  const size = view.tokens.length;
  const skip = hideEnds ? 1 : 0;
  return {
    tokens: view.tokens.slice(skip, size - skip),
    paid: (head, from, to) => bytes[(head * size + from + skip) * size + to + skip] / 255,
  };
}

function drawSquare(canvas, { tokens, paid }, head) {
  canvas.width = canvas.height = tokens.length;
  const image = new ImageData(tokens.length, tokens.length);
  for (let from = 0; from < tokens.length; from++) {
    for (let to = 0; to < tokens.length; to++) {
      image.data.set([16, 82, 150, 255 * paid(head, from, to) ** 0.7], 4 * (from * tokens.length + to));
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function drawLines(svg, { tokens, paid }, head) {
  const [left, right, width, step] = [115, 305, 420, 24];
  const height = (index) => step * (index + 0.5);
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${step * tokens.length}`);
  const groups = tokens.map(() => shape(svg, "g", {}));
  const follow = (only) => groups.forEach((group, from) => (group.style.opacity = only < 0 || only === from ? 1 : 0.06));
  tokens.forEach((token, from) => {
    tokens.forEach((_, to) => {
      const opacity = paid(head, from, to);
      if (opacity > 0.01) shape(groups[from], "line", { x1: left, y1: height(from), x2: right, y2: height(to), opacity });
    });
    const source = shape(svg, "text", { x: left - 8, y: height(from) + 5, "text-anchor": "end", tabindex: 0 });
    source.textContent = shape(svg, "text", { x: right + 8, y: height(from) + 5 }).textContent = token;
    for (const event of ["pointerenter", "focus"]) source.addEventListener(event, () => follow(from));
    for (const event of ["pointerleave", "blur"]) source.addEventListener(event, () => follow(-1));
  });
}

function setUpViewer(viewer) {
  const { layers, heads, start, views } = dataOf(viewer);
  const [layerList, headList, ends] = ["layer", "head", "ends"].map((name) => viewer.querySelector(`[name=${name}]`));
  const grid = viewer.querySelector(".heads");
  const add = (name, properties) => grid.appendChild(Object.assign(document.createElement(name), properties));
  const buttons = [];
  let view, attention;

  const choose = (head) => {
    [layerList.selectedIndex, headList.selectedIndex] = [Math.floor(head / heads), head % heads];
    press(buttons, head);
    drawLines(viewer.querySelector(".lines"), attention, head);
  };
  const chooseListed = () => choose(layerList.selectedIndex * heads + headList.selectedIndex);
  const show = (chosen) => {
    view = chosen;
    attention = attentionOf(views[view], ends.checked);
    buttons.forEach((button, head) => drawSquare(button.firstChild, attention, head));
    chooseListed();
  };

  grid.style.gridTemplateColumns = `max-content repeat(${heads}, minmax(0, 140px))`;
  for (let column = 0; column <= heads; column++) add("span", { textContent: column || "Head" });
  for (let head = 0; head < layers * heads; head++) {
    const layer = `Layer ${Math.floor(head / heads) + 1}`;
    if (head % heads === 0) add("span", { textContent: layer });
    buttons.push(add("button", { type: "button", title: `${layer}, head ${(head % heads) + 1}` }));
    buttons[head].append(document.createElement("canvas"));
    buttons[head].addEventListener("click", () => choose(head));
  }
  [layerList.selectedIndex, headList.selectedIndex] = [Math.floor(start / heads), start % heads];
  for (const list of [layerList, headList]) list.addEventListener("change", chooseListed);
  ends.addEventListener("change", () => show(view));
  onChoice(viewer, show);
}

function setUpExplanations(section) {
  const box = section.querySelector("input");
  box.addEventListener("change", () => section.classList.toggle("numbers", box.checked));
}

document.querySelectorAll(".gallery").forEach(setUpGallery);
document.querySelectorAll(".map").forEach(setUpMap);
document.querySelectorAll("#viewer").forEach(setUpViewer);
document.querySelectorAll("#explained").forEach(setUpExplanations);
