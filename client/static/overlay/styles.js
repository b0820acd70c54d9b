// The overlay's looks. They are added by script, which no Content Security Policy forbids.

import { el } from "../lib/dom.js";
import { GENUINE_ZONE, SUSPECT_ZONE } from "../lib/score-chart.js";

const RULES = `
  :host {
    display: block;
    container-type: inline-size;
    color: #14213a;
    font: 15px/1.4 -apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, Arial, sans-serif;
  }
  :host([hidden]), [hidden] { display: none !important; }
  * { box-sizing: border-box; }
  p, ul { margin: 0; padding: 0; }
  .icon {
    flex: none; width: 20px; height: 20px;
    fill: none; stroke: currentColor; stroke-width: 1.8;
    stroke-linecap: round; stroke-linejoin: round;
  }
  .unseen { position: absolute; clip-path: inset(50%); }

  #frame {
    --muted: #566279; --line: #dce1ea; --quiet: #f3f5f9;
    --good: #0d6b48; --good-soft: #e4f4ec;
    --bad: #ad231b; --bad-soft: #fcebe9;
    --tone: #39465f; --tone-soft: #edf0f5;
    position: relative; display: grid; grid-template-columns: minmax(0, 1fr); overflow: hidden;
    background: #fff; border: 1px solid var(--line); border-radius: 12px;
  }
  :host([verdict="genuine"]) #frame { --tone: var(--good); --tone-soft: var(--good-soft); }
  :host([verdict="suspect"]) #frame { --tone: var(--bad); --tone-soft: var(--bad-soft); }

  #picture { display: none; background: #0e1729; }
  .with-video #picture { display: grid; align-items: center; }
  ::slotted(video) {
    display: block; width: 100%; aspect-ratio: 4 / 3; object-fit: contain;
    max-height: var(--mien-video-height, clamp(160px, 100vh - 360px, 70vh));
  }

  #video { position: relative; }
  #faces { position: absolute; inset: 0; width: 100%; height: 100%; pointer-events: none; }
  #faces rect {
    fill: none; stroke: #fff; stroke-width: 2px; vector-effect: non-scaling-stroke;
    filter: drop-shadow(0 0 2px #000);
  }

  /* Tall enough for two lines, so that hints come and go without moving the page. */
  #notice {
    display: flex; gap: 10px; align-items: center; min-height: 62px; padding: 10px 20px;
    color: var(--muted); overflow-wrap: anywhere;
  }
  #notice[data-tone="hint"] { background: #fff5dc; color: #664400; font-weight: 600; }
  #notice[data-tone="error"] { background: var(--bad-soft); color: var(--bad); }

  #challenge {
    padding: 14px 20px; background: var(--mien-colour, #16356b); color: #fff; text-align: center;
  }
  #challenge[data-status="passed"] { background: var(--good); }
  #challenge[data-status="interrupted"] { background: #39465f; }
  #challenge-title { font-size: 17px; font-weight: 600; }
  #digits { display: flex; justify-content: center; gap: 8px; margin: 10px 0 8px; }
  #digits:empty { display: none; }
  #digits span {
    flex: 0 1 58px; border-radius: 8px; background: #fff; color: #14213a;
    font-size: 44px; font-weight: 650; line-height: 62px;
  }
  #digits.movements span { flex-basis: 44px; opacity: 0.7; font-size: 26px; line-height: 44px; }
  #digits.movements .now { transform: scale(1.3); background: #ffd75e; opacity: 1; }
  #challenge-time { font-size: 14px; font-variant-numeric: tabular-nums; }
  #challenge.compact {
    display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 0 12px; align-content: center;
    padding: 8px 20px; text-align: left;
  }
  .compact #challenge-title { font-size: 14px; }
  .compact #digits { grid-area: 2 / 1 / 3 / 3; justify-content: start; margin: 4px 0 2px; }
  .compact #digits span {
    flex-basis: 36px; font-size: 26px; line-height: 36px; text-align: center;
  }

  #headline {
    display: flex; gap: 14px; align-items: center; padding: 10px 20px;
    background: var(--tone-soft); color: var(--tone);
  }
  #headline .icon { width: 40px; height: 40px; stroke-width: 1.6; }
  #verdict { font-size: 24px; font-weight: 650; line-height: 1.2; letter-spacing: -0.01em; }
  #summary, #liveness { font-size: 14px; }
  :host([liveness="unproven"]) #liveness { color: #664400; font-weight: 650; }

  #panel {
    display: grid; gap: 20px 32px; align-content: start; padding: 20px;
    border-top: 1px solid var(--line);
  }

  :host([compact]) #panel { display: none; }

  .block { min-width: 0; }
  .caption, .axis { display: flex; justify-content: space-between; align-items: baseline; }
  .caption { margin-bottom: 8px; font-size: 13px; font-weight: 600; color: var(--muted); }
  .axis { margin-top: 6px; font-size: 12px; color: var(--muted); }

  #rolling {
    font-size: 26px; line-height: 0; color: var(--tone); font-variant-numeric: tabular-nums;
  }
  #meter { position: relative; display: flex; height: 10px; margin: 12px 0 10px; }
  .zone { flex: ${GENUINE_ZONE - SUSPECT_ZONE}; background: var(--line); }
  .zone.low { flex: ${SUSPECT_ZONE}; background: #e79a94; border-radius: 5px 0 0 5px; }
  .zone.high { flex: ${1 - GENUINE_ZONE}; background: #74c2a0; border-radius: 0 5px 5px 0; }
  #needle {
    position: absolute; top: -6px; width: 6px; height: 22px; margin-left: -3px;
    background: var(--tone); border-radius: 3px; outline: 2px solid #fff;
    transition: left 0.5s ease-out;
  }
  :host([stale]) #gauge { --tone: #6b7484; }
  :host([stale]) .zone { background: var(--line); }
  :host([stale]) #rolling { font-weight: 400; text-decoration: line-through 1px; }

  #timeline {
    display: block; width: 100%; height: 76px; background: var(--quiet); border-radius: 6px;
  }

  #checks { list-style: none; }
  #checks li, #no-checks {
    display: flex; justify-content: space-between; gap: 12px; padding: 5px 0;
    border-top: 1px solid var(--line); font-size: 14px; overflow-wrap: anywhere;
  }
  #no-checks, .result { color: var(--muted); }
  .result { flex: none; display: flex; gap: 4px; align-items: center; font-weight: 600; }
  .result .icon { width: 16px; height: 16px; stroke-width: 2.4; }
  [data-result="pass"] .result { color: var(--good); }
  [data-result="fail"] .result { color: #664400; }
  :host([verdict="suspect"]) [data-result="fail"] .result { color: var(--bad); }
  :host([stale]) #checks .result { color: var(--muted); font-weight: 400; }

  /* Hints and digits are level with the verdict, so that no video pushes them out of view. */
  @container (min-width: 720px) {
    #frame.with-video.with-panel { grid-template: auto 1fr / minmax(0, 1fr) 320px; }
    .with-video.with-panel #prompts { grid-area: 1 / 1; display: flex; flex-wrap: wrap; }
    .with-video.with-panel #challenge { flex: 1 1 280px; }
    .with-video.with-panel #notice { flex: 1.3 1 300px; }
    .with-video.with-panel #picture { grid-area: 2 / 1; align-items: start; }
    .with-panel ::slotted(video) { max-height: var(--mien-video-height, 70vh); }
    .with-video #headline { grid-area: 1 / 2; }
    .with-video #panel { grid-area: 2 / 2; border-top: 0; }
    .with-video :is(#headline, #panel) { border-left: 1px solid var(--line); }
    #frame:not(.with-video) #panel { grid-template-columns: 1fr 1.3fr 1.1fr; }
  }
  @media (prefers-reduced-motion: reduce) {
    #needle { transition: none; }
  }
  @media (forced-colors: active) {
    .zone { border: 1px solid; }
    #needle { background: CanvasText; }
  }
`;

export function applyStyles(root) {
  if ("adoptedStyleSheets" in root) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(RULES);
    root.adoptedStyleSheets = [sheet];
    return;
  }
  // Safari before 16.4 constructs no sheet, and a strict policy blocks a <style>.
  const link = el("link", {
    rel: "stylesheet",
    crossorigin: "anonymous",
    href: new URL("empty.css", import.meta.url),
    onload: () => link.sheet.insertRule(`@media all { ${RULES} }`),
    // With no sheet, the verdict, hints and digits still read well, but a drawing fills the page.
    onerror: () => {
      for (const drawing of root.querySelectorAll("svg, #panel")) drawing.style.display = "none";
    },
  });
  root.append(link);
}
