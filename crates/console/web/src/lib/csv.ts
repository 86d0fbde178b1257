// CSV that a spreadsheet cannot take for formulas.
import { type Fields, type Json, leaves, plain } from "../api/json";

/** A cell may also start within ours, for a spreadsheet that splits at semicolons or tabs, or at every line. */
const FORMULA = /(?<=^|[;\t\r\n])(?=[\s\p{Cc}\p{Cf}"]{0,64}[=+\-@＝＋－＠]|[\s\p{Cc}\p{Cf}"]{65})/gu;
/** A spreadsheet keeps 15 digits of a number. */
const LONG_INTEGER = /^-?\d{16,}$/;

function cell(value: Json | undefined): string {
  if (value === undefined || value === null) return "";
  const text = plain(value);
  if (LONG_INTEGER.test(text)) return `'${text}`;
  if (typeof value !== "string" && /^[-\w.+]+$/.test(text)) return text;
  return `"${text.replace(FORMULA, "'").replaceAll('"', '""')}"`;
}

export function toCsv(records: Fields[]): string {
  const rows = records.map((record) => {
    const row = new Map<string, Json>();
    for (const [path, value] of leaves(record)) {
      // The attribute `a.b` and the member `b` of `a` both keep their value.
      let name = path;
      while (row.has(name)) name += "_";
      row.set(name, value);
    }
    return row;
  });
  const columns = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  const lines = [columns, ...rows.map((row) => columns.map((name) => row.get(name)))];
  // Without the mark, Excel does not read it as UTF-8.
  return `\ufeff${lines.map((line) => line.map(cell).join(",")).join("\r\n")}\r\n`;
}
