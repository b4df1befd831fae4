// Entry point of an exported replay page, which embeds all of its data.

import { loadAssets } from "./assets.js";
import { PlaybackView } from "./playback.js";

const {
  rules,
  sprite_sheet_url: sheetUrl,
  replay,
  policy_outputs: policyOutputs,
} = JSON.parse(document.getElementById("data")?.textContent ?? "");
await loadAssets(rules, sheetUrl);
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const view = new PlaybackView(main, replay.game_info, null, new AbortController().signal);
view.appendFrames(replay.frames);
view.title = replay.result;
view.policyOutputs = policyOutputs;
