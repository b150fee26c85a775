// A Ruby app that has loaded the file that `ts-sidekiq ruby` prints, for `file` in ruby.js.
//
//   const file = await withRubyFile('TsSidekiq.job("RenderPdf")');
import { join } from "node:path";
import { rubyFile } from "#lib/ruby/ruby-file.js";
import { tempDir } from "./files.js";

export async function withRubyFile(code = "") {
  const dir = await tempDir({ "ts_sidekiq.rb": await rubyFile(), "app.rb": `require_relative "ts_sidekiq"\n${code}` });
  return join(dir, "app.rb");
}
