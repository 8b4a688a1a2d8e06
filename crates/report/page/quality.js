// How the recordings went.

/** @param {Quality["reasons"][number]} reasons */
function reasonElements([title, counts]) {
  const sum = counts.reduce((all, [, count]) => all + count, 0);
  const items = counts.map(([reason, count]) => {
    const share = withBar(element("span", "number", percent(count / sum)), count / sum);
    return element("li", "", share, reason, element("span", "quiet", count.toLocaleString("en")));
  });
  return [element("h3", "", title), element("ul", "", ...items)];
}

/** @param {Quality["facts"][number]} fact */
function factElement({ label, value, detail }) {
  const parts = [element("h3", "", label), element("strong", "", value), element("p", "", detail)];
  return element("div", "", ...parts);
}

function drawQuality() {
  for (const { title, quality } of data.inputs) {
    if (!quality?.facts.length) continue;
    byId("quality").append(
      element("h2", "", title),
      quality.advice ? element("p", "advice", quality.advice) : "",
      element("div", "facts", ...quality.facts.map(factElement)),
      ...quality.reasons.flatMap(reasonElements),
    );
  }
  byId("show-quality").hidden = byId("quality").childElementCount === 0;
}
