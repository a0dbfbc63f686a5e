
// A case's charts, drawn when it is opened.

function drawCase(article) {
  const data = JSON.parse(article.querySelector("script").textContent);
  const metrics = article.querySelector(".metrics");
  // Every cell of the grid must exist before the first chart measures its own.
  metrics.replaceChildren(...data.metrics.map(() => element("div")));
  data.metrics.forEach((metric, i) => metricChart(metrics.children[i], metric, data.runs.length + data.omitted));
  if (!data.runs.length) return;

  const timeline = article.querySelector(".timeline"), view = element("div", {class: "view"});
  const buttons = data.runs.map(run => element("button", {type: "button", class: "chip s-" + run.status}, `${run.number} ${run.outcome}`));
  const choose = index => {
    timeline.dataset.chosen = index;
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === index));
    drawRun(view, data.runs[index]);
  };
  buttons.forEach((button, i) => button.onclick = () => choose(i));
  const omitted = data.omitted && element("small", {}, `${data.omitted} more in the table of runs`);
  timeline.replaceChildren(element("header", {}, element("h2", {}, "During a run"), ...buttons, omitted), view);
  timeline.hidden = false;
  const telling = ["fail", "pass"].map(status => data.runs.findLastIndex(run => run.status === status)).find(index => index >= 0);
  choose(Number(timeline.dataset.chosen ?? telling ?? data.runs.length - 1));
}

function drawRun(view, run) {
  const plots = element("div", {class: "plots"});
  view.replaceChildren(plots, describeRun(run, view.closest(".case").querySelector(".runs table")));
  const [host, gpu, busy] = [run.host, run.gpu, run.busy].map(lines => (lines ?? []).map(unpack));
  // A node whose clock differs has samples outside the run.
  const ends = [0, 1, run.ms, run.moment?.ms ?? 0, ...[...host, ...gpu, ...busy].flatMap(line => [line.times[0], line.times.at(-1)])];
  const xs = [Math.min(...ends), Math.max(...ends)];
  const charts = [
    {title: "Host memory", subtitle: "the workload's own use, per node", lines: host, text: memory, height: gpu.length ? 200 : 300, limitWord: "limit"},
    {title: "GPU memory", subtitle: run.perNode && "the fullest GPU of each node", lines: gpu, text: memory, height: 150, limitWord: "capacity"},
    {title: "GPU utilisation", subtitle: run.perNode && "the mean of each node's GPUs", lines: busy, text: percent, height: 120},
  ];
  charts.filter(chart => chart.lines.length).forEach((chart, i) => {
    const moment = run.moment && {ms: run.moment.ms, tone: "s-" + run.status, label: i === 0 && `${run.moment.label} at ${duration(run.moment.ms)}`};
    timeChart(plots, {...chart, xs, moment});
  });
  if (!plots.children.length) plots.append(element("p", {class: "empty"}, "No samples to draw."));
  plots.append(...(run.notes ?? []).map(note => element("small", {}, note)));
}

// describeRun takes the run's figures from its row in the table of runs.
function describeRun(run, table) {
  const facts = [...table.rows[run.number].cells].flatMap(cell => {
    const label = table.rows[0].cells[cell.cellIndex].textContent;
    const wanted = cell.textContent && !["Run", "Outcome", "Took", "Batch", "Log"].includes(label);
    return wanted ? [element("dt", {}, label.split(" ")[0]), element("dd", {}, ...cell.cloneNode(true).childNodes)] : [];
  });
  const lines = (run.evidence ?? []).map(({file, line, text}) =>
    element("li", {}, element("small", {title: file ?? ""}, line ? `${file}:${line}` : file?.replace(/^(\/[^/]+){3,}\//, "…/")), element("code", {}, text)));
  return element("aside", {},
    element("h3", {}, element("span", {class: "badge s-" + run.status}, run.outcome), ` Run ${run.number} `, element("small", {}, `${run.id} · ${duration(run.ms)}`)),
    run.signature && element("p", {}, element("b", {}, run.signature)),
    run.summary && element("p", {}, run.summary),
    lines.length && element("ol", {class: "lines"}, ...lines),
    element("dl", {class: "facts"}, ...facts));
}
