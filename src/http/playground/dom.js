// Helpers for finding and making elements.
"use strict";

const $ = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const paragraph = (text) => make("p", { textContent: text });
