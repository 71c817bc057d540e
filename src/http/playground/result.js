// The result panel. What a guest wrote enters it only as text, as an image or in a sandboxed frame.
"use strict";

const IMAGE_TYPES = new Map([
  ["png", "image/png"], ["jpg", "image/jpeg"], ["jpeg", "image/jpeg"], ["gif", "image/gif"],
  ["webp", "image/webp"], ["svg", "image/svg+xml"],
]);
const MAX_OMITTED_FILES_NAMED = 10;
const FRAME_STYLE = `<style>
  body { font: 14px system-ui }
  table { border-collapse: collapse }
  td, th { padding: 2px 8px }
</style>`;

function picture(type, base64, alt) {
  const image = make("img", { src: `data:${type};base64,${base64}`, alt });
  image.onerror = () => image.replaceWith(paragraph(`${alt} is not a valid image.`));
  return image;
}

function sandboxedFrame(markup) {
  const frame = make("iframe", { title: "A result" });
  frame.setAttribute("sandbox", "");
  frame.srcdoc = FRAME_STYLE + markup;
  return frame;
}

function textBlock(text) {
  const block = make("div");
  const area = block.appendChild(make("pre", { tabIndex: 0 }));
  const noteCut = () => block.prepend(paragraph("This text is long, so only its end is shown."));
  const terminal = new Terminal(area, noteCut);
  terminal.write("stdout", text);
  terminal.flush();
  return block;
}

// Shows a plot or a value in the richest of its forms.
function renderBundle(bundle) {
  const imageType = ["image/png", "image/jpeg"].find((type) => type in bundle);
  if (imageType) return picture(imageType, bundle[imageType], bundle["text/plain"] ?? "A plot");
  const markup = bundle["text/html"] ?? bundle["image/svg+xml"];
  if (markup) return sandboxedFrame(markup);
  // The plain form of Markdown or LaTeX is often only the name of its class.
  return textBlock(bundle["text/markdown"] ?? bundle["text/latex"] ?? bundle["text/plain"] ?? "");
}

function renderFile(file) {
  const link = make("a", {
    href: "data:application/octet-stream;base64," + file.content_base64,
    download: file.path,
    textContent: `${file.path} (${formatSize(file.size)})`,
  });
  const imageType = IMAGE_TYPES.get(/\.(\w+)$/.exec(file.path.toLowerCase())?.[1]);
  return imageType ? [picture(imageType, file.content_base64, file.path), link] : [link];
}

function linksToWholeOutput(result) {
  return ["stdout", "stderr"].filter((stream) => result[stream]).map((stream) => make("a", {
    href: "data:text/plain;charset=utf-8," + encodeURIComponent(result[stream]),
    download: stream + ".txt",
    textContent: `Download all of ${stream}`,
  }));
}

function notesOf(result) {
  const omitted = result.files_omitted.slice(0, MAX_OMITTED_FILES_NAMED).map(describeOmittedFile);
  const unnamed = result.files_omitted.length - omitted.length;
  if (unnamed > 0) {
    omitted.push(`${countOf(unnamed, "more file was", "more files were")} left out.`);
  }
  const findings = result.findings.map((finding) => `Line ${finding.line}: ${finding.message}`);
  return [...omitted, ...findings, ...result.warnings.map(capitalize)];
}

// The tone is "ok", "failed" or "".
function showVerdict(text, tone, detail = "") {
  Object.assign($("verdict"), { textContent: text, className: tone });
  $("detail").textContent = detail;
}

function showSessionNote(text) {
  $("session-notes").append(paragraph(text));
}

// Empties the panel, and returns the terminal for the next run's output.
function clearPanel() {
  for (const id of ["session-notes", "results", "notes"]) $(id).replaceChildren();
  $("output-cut").hidden = true;
  return new Terminal($("output"), () => ($("output-cut").hidden = false));
}

function showResult(result, policy, totalMilliseconds) {
  const tone = result.status === "ok" ? "ok" : "failed";
  showVerdict(describeVerdict(result, policy), tone, describeTiming(result, totalMilliseconds));
  // What a compiler prints when it fails has already come as output.
  if (result.step === "run" && result.compile_output) {
    $("results").append(paragraph("The compiler printed:"), textBlock(result.compile_output));
  }
  if (!$("output-cut").hidden) $("results").append(...linksToWholeOutput(result));
  $("results").append(...result.results.map(renderBundle), ...result.files.flatMap(renderFile));
  $("notes").append(...notesOf(result).map(paragraph));
}
