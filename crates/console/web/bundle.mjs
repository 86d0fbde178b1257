// Writes the console's files to dist/.
import { copyFileSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import { build } from "esbuild";

// bpmn-js has an older Preact than ours, which draws nothing that `htm` builds with another.
const preactOfBpmn = {
  name: "preact-of-bpmn",
  setup({ onResolve, resolve: find }) {
    const resolveDir = resolve("node_modules/@bpmn-io/diagram-js-ui");
    onResolve({ filter: /^preact/ }, ({ path, importer, kind }) =>
      /node_modules[\\/]htm[\\/]/.test(importer) ? find(path, { kind, resolveDir }) : undefined,
    );
  },
};

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["src/main.tsx"],
  outdir: "dist",
  entryNames: "[name]-[hash]",
  bundle: true,
  splitting: true,
  minify: true,
  metafile: true,
  format: "esm",
  target: ["chrome123", "firefox135", "safari18"],
  loader: { ".woff2": "dataurl" },
  legalComments: "none",
  plugins: [preactOfBpmn],
});

const [script, { cssBundle }] = Object.entries(metafile.outputs).find(
  ([, { entryPoint }]) => entryPoint === "src/main.tsx",
);
const page = readFileSync("src/index.html", "utf8");
writeFileSync(
  "dist/index.html",
  page.replace("SCRIPT", basename(script)).replace("STYLES", basename(cssBundle)),
);
copyFileSync("src/icon.svg", "dist/icon.svg");

const packages = Object.keys(metafile.inputs).map(
  (input) => input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0],
);
const notices = [...new Set(packages.filter(Boolean))].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  return `${name} ${version}\n\n${file ? readFileSync(`${folder}/${file}`, "utf8") : license}`;
});
writeFileSync("dist/licenses.txt", notices.join(`\n${"-".repeat(80)}\n`));
