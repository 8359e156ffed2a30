/** @file Result screen of a finished drum job (classify, style or read). */

import { api } from "../api.js";
import { createElement } from "../dom.js";
import { formatIdentifier } from "../format.js";
import { createLibraryLink, createSiteHeader, createWarnings, setDocumentTitle } from "../layout.js";
import { createDownloadCard, createDownloadList } from "../song/downloads.js";
import { createBarResult } from "./bar-result.js";
import { createProbabilityList } from "./components.js";
import { createGrooveResult } from "./groove-result.js";

const RESULT_FACTORIES = { classify: createSampleResult, style: createGrooveResult, read: createBarResult };

export async function createResultScreen(job, signal) {
  const content = await RESULT_FACTORIES[job.kind](job, signal);
  const heading = createElement("div", createElement("h1", job.title), createElement("p.result-summary", job.answer));
  setDocumentTitle(job.title);
  return createElement(
    "div.column.stack.drums",
    createSiteHeader(createLibraryLink(job)),
    createElement("section.card.padded.stack", heading, createWarnings(job), content),
    createDownloadCard(createDownloadList(job, { pathPattern: /(?<!\.png)$/ })),
  );
}

async function createSampleResult(job) {
  const { probabilities } = await api.getFile(job.id, "sample.json");
  return createProbabilityList(
    Object.entries(probabilities).map(([drum, probability]) => ({ name: formatIdentifier(drum), probability })),
  );
}
