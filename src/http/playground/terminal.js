// Shows a program's output as a terminal would: with colours, and with lines that a carriage return
// overwrites. Every other escape sequence is dropped. The output only ever becomes text nodes.
"use strict";

// The page stays quick because it shows only the end of a long output.
const MAX_SHOWN_CHARACTERS = 100000;
const MAX_SHOWN_SPANS = 5000;

// This matches a control sequence such as a colour, a command such as a link, or a short escape.
const ESCAPE = /(\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])?)/;
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]{0,64}|\][^\x07\x1b\n]{0,2048}\x1b?|[ -/]{0,2})$/;

// ANSI's eight colours, as classes. Black and white would be unreadable in one of the two schemes.
const COLOURS = ["", "red", "green", "yellow", "blue", "magenta", "cyan", ""];
const EMPHASIS_CODES = new Map([
  [1, { bold: true }], [3, { italic: true }], [4, { underline: true }],
  [22, { bold: false }], [23, { italic: false }], [24, { underline: false }],
]);

function nearestColour(red, green, blue) {
  const threshold = 0.6 * Math.max(red, green, blue);
  return COLOURS[(red > threshold) + 2 * (green > threshold) + 4 * (blue > threshold)];
}

// Removes the numbers of a 24-bit or a 256-colour code from the list, and returns its colour.
function takeExtendedColour(codes) {
  if (codes.shift() === 2) return nearestColour(...codes.splice(0, 3));
  const index = codes.shift();
  if (index < 16) return COLOURS[index % 8];
  if (index >= 232) return "";  // These are greys.
  const cube = index - 16;
  return nearestColour(Math.floor(cube / 36), Math.floor(cube / 6) % 6, cube % 6);
}

// Returns the style after an escape sequence. Backgrounds are ignored, to keep the text readable.
function restyle(style, sequence) {
  const match = /^\x1b\[([\d;]*)m$/.exec(sequence);
  const codes = match ? match[1].split(";").map(Number) : [];
  while (codes.length > 0) {
    const code = codes.shift();
    if (code === 0) {
      style = {};
    } else if (code === 38) {
      style = { ...style, colour: takeExtendedColour(codes) };
    } else if (code === 48 || code === 58) {
      takeExtendedColour(codes);
    } else if ((code >= 30 && code <= 39) || (code >= 90 && code <= 97)) {
      style = { ...style, colour: COLOURS[code % 10] };
    } else {
      style = { ...style, ...EMPHASIS_CODES.get(code) };
    }
  }
  return style;
}

function classesOf(stream, style) {
  const emphasis = ["bold", "italic", "underline"].filter((name) => style[name]);
  return [style.colour || stream, ...emphasis].join(" ");
}

class Terminal {
  #element;
  #onCut;
  #streams = {
    stdout: { style: {}, unfinished: "" },
    stderr: { style: {}, unfinished: "" },
  };
  #lines = [];  // The finished lines, as pieces that each have a text and its classes.
  #lastLine = [];
  #overwritesLastLine = false;
  #isCut = false;
  #isDrawPending = false;

  // The terminal takes over the element. onCut() is called when it first drops some of the output.
  constructor(element, onCut) {
    this.#element = element;
    this.#onCut = onCut;
    element.replaceChildren();
  }

  write(stream, text) {
    const state = this.#streams[stream];
    text = state.unfinished + text;
    state.unfinished = UNFINISHED_ESCAPE.exec(text)?.[0] ?? "";
    for (const part of text.slice(0, text.length - state.unfinished.length).split(ESCAPE)) {
      if (part.startsWith("\x1b")) {
        state.style = restyle(state.style, part);
      } else {
        this.#addText(part, classesOf(stream, state.style));
      }
    }
    this.#dropOldest();
    if (!this.#isDrawPending) requestAnimationFrame(() => this.flush());
    this.#isDrawPending = true;
  }

  // Shows what has been written, without waiting for the next frame.
  flush() {
    if (!this.#isDrawPending) return;
    this.#isDrawPending = false;
    const element = this.#element;
    // The view follows the output, unless the user has scrolled up.
    const follows = element.scrollTop + element.clientHeight >= element.scrollHeight - 4;
    const pieces = [...this.#lines, ...this.#lastLine];
    const toSpan = ({ text, classes }) => make("span", { textContent: text, className: classes });
    element.replaceChildren(...pieces.map(toSpan));
    if (follows) element.scrollTop = element.scrollHeight;
  }

  #addText(text, classes) {
    for (const part of text.split(/([\r\n])/)) {
      if (part === "\r") {
        this.#overwritesLastLine = true;
      } else if (part === "\n") {
        for (const piece of this.#lastLine) Terminal.#append(this.#lines, piece);
        Terminal.#append(this.#lines, { text: part, classes });
        this.#lastLine = [];
      } else if (part) {
        if (this.#overwritesLastLine) this.#lastLine = [];
        this.#overwritesLastLine = false;
        Terminal.#append(this.#lastLine, { text: part, classes });
      }
    }
  }

  static #append(pieces, piece) {
    if (pieces.at(-1)?.classes === piece.classes) {
      pieces.at(-1).text += piece.text;
    } else {
      pieces.push(piece);
    }
  }

  #dropOldest() {
    const room = { characters: MAX_SHOWN_CHARACTERS, spans: MAX_SHOWN_SPANS };
    this.#lastLine = this.#endThatFits(this.#lastLine, room);
    this.#lines = this.#endThatFits(this.#lines, room);
  }

  // Returns the last pieces that fit in the room, and takes their size off the room.
  #endThatFits(pieces, room) {
    const kept = [];
    for (const { text, classes } of pieces.reverse()) {
      const length = room.spans > 0 ? Math.min(text.length, room.characters) : 0;
      if (length > 0) kept.push({ text: text.slice(-length), classes });
      room.characters -= length;
      room.spans -= 1;
      if (length < text.length) {
        if (!this.#isCut) this.#onCut();
        this.#isCut = true;
        break;
      }
    }
    return kept.reverse();
  }
}
