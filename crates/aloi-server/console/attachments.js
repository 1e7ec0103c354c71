import { action, card, el, notice } from "./dom.js";
import { counted } from "./format.js";

const SHAPES = ["svg", "rect", "line", "polyline", "polygon", "circle", "text"];
const LOOKS = /^(viewBox|[cd]?[xy][12]?|r|width|height|points|opacity|fill|stroke(-width)?|font-(family|size)|text-anchor|transform)$/;

/** An image's request could not carry the key, so a chart is drawn again from its plain shapes. */
function redrawn(original) {
  if (!SHAPES.includes(original.localName)) return original.textContent;
  const shape = document.createElementNS("http://www.w3.org/2000/svg", original.localName);
  for (const { name, value } of original.attributes) if (LOOKS.test(name)) shape.setAttribute(name, value);
  shape.append(...Array.from(original.childNodes, redrawn));
  return shape;
}

export function attachments(api, files, charts) {
  const problem = notice();
  const download = (file) => el("p.row",
    action(file.name, problem, () => api.download(`files/${file.id}/content`, file.name)),
    el("span.soft", counted(file.size, "byte")),
  );
  const figure = (chart) => {
    const picture = el("div", { role: "img", "aria-label": chart.name });
    api.once(`files/${chart.id}/content`)
      .then(async (response) => picture.append(redrawn(new DOMParser().parseFromString(await response.text(), "image/svg+xml").documentElement)))
      .catch((error) => (problem.textContent = error.message));
    return el("figure.chart", picture, download(chart));
  };
  const body = el("div.padded.stack", problem, files.map(download), charts.length > 0 && el("div.pair", charts.map(figure)));
  return files.length + charts.length > 0 && card("Files and charts", null, body);
}
