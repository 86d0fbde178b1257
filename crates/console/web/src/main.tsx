import "./styles/index.css";

import { render } from "preact";

import { App } from "./shell/App";

const root = document.getElementById("console");
if (root && "rawJSON" in JSON) render(<App />, root);
else
  root?.append("This browser would round long numbers. Use Chrome 123, Firefox 135, Safari 18.4, or later.");
