// Bundles each file of libraries/ into the console's vendor/ folder, and gathers the packages' licences.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = "../../services/errandry_services/console/static/vendor";

rmSync(outdir, { recursive: true, force: true });
await build({ entryPoints: ["libraries/*.js"], outdir, bundle: true, minify: true, format: "esm", legalComments: "eof" });

// From the lock file and not from the bundles' inputs, since some packages come with their dependencies built in.
const { packages } = JSON.parse(readFileSync("package-lock.json"));
const notices = Object.entries(packages)
  .filter(([folder, { dev, optional }]) => folder && !dev && !optional)
  .map(([folder, { version, license }]) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    const name = folder.split("node_modules/").at(-1);
    return `${name} ${version} (${license})\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}\n`;
  });
writeFileSync(`${outdir}/LICENSES.txt`, notices.join(`\n${"-".repeat(80)}\n\n`));
