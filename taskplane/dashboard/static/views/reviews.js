// Reviewers' verdicts, with the most severe findings first.

import { h } from "../dom.js";
import { badge, capital, verdictTone } from "../format.js";
import { checkResult } from "./checks.js";
import { prose } from "./documents.js";

const SEVERITY_TONES = { CRITICAL: "failed", MAJOR: "held", MINOR: "skipped" };

function finding({ severity, confidence, architectural, text }) {
  const facts = [`${confidence.toLowerCase()} confidence`, architectural && "architectural"].filter(Boolean).join(", ");
  return h(`li.${SEVERITY_TONES[severity]}`, h("p", badge(SEVERITY_TONES[severity], severity.toLowerCase()), " ", h("small", facts)), prose(text));
}

export function review({ subject = "", verdict, outcome = verdict.verdict, isVoid, results = [] }) {
  return h(
    "article",
    h("h3", badge(verdictTone(outcome), outcome.toLowerCase()), capital(subject), isVoid && h("span.tag", "before a retry")),
    results.map(checkResult),
    verdict && prose(verdict.summary),
    verdict?.findings.length > 0 && h("ul.findings", verdict.findings.map(finding)),
  );
}
