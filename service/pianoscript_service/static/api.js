/**
 * @file Client for the REST API (docs/rest-api.md). Song and page numbers are 1-based; `width` is in engraver units.
 * Failed requests reject with an ApiError, whose `status` is 0 after a network error.
 */

const NETWORK_ERROR_MESSAGE = "PianoScript cannot be reached. Check the connection, and that the service is running.";
/** After these the outcome of a request is unknown: 0 is a network error, and the others can come from a proxy. */
const RETRY_STATUSES = [0, 502, 503, 504];
const RETRY_DELAYS_MS = [500, 2000];

export const isJobActive = (job) => job.status === "queued" || job.status === "running";
export const createIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export class ApiError extends Error {
  constructor(status, body) {
    super(body?.error?.message ?? NETWORK_ERROR_MESSAGE);
    this.status = status;
  }
}

function createApiError(status, body) {
  if (status === 401) dispatchEvent(new Event("unauthorized"));
  return new ApiError(status, body);
}

const rejectAsNetworkError = () => Promise.reject(new ApiError(0));

async function fetchResponse(method, path, { json, headers } = {}) {
  if (json) headers = { ...headers, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(json) }).catch(rejectAsNetworkError);
  if (!response.ok) throw createApiError(response.status, await response.json().catch(() => null));
  return response;
}

async function sendRequest(method, path, { bodyType = "json", ...options } = {}) {
  const response = await fetchResponse(method, path, options);
  return response.status === 204 ? null : response[bodyType]().catch(rejectAsNetworkError);
}

/** Idempotency keys by request, kept until its outcome is known so that a repeat by the user is recognised too. */
const pendingKeys = new Map();

/** Send a change with an idempotency key and retries. Resolve with the `job`, and the `id` in any Location header. */
async function sendChange(method, path, json) {
  const signature = JSON.stringify([method, path, json]);
  const key = pendingKeys.get(signature) ?? createIdempotencyKey();
  pendingKeys.set(signature, key);
  for (const delayMs of [...RETRY_DELAYS_MS, null]) {
    try {
      const response = await fetchResponse(method, path, { json, headers: { "Idempotency-Key": key } });
      const job = await response.json().catch(rejectAsNetworkError);
      pendingKeys.delete(signature);
      return { job, id: response.headers.get("Location")?.split("/").at(-1) };
    } catch (error) {
      if (!delayMs || !RETRY_STATUSES.includes(error.status)) throw error;
      await new Promise((resolve) => setTimeout(resolve, delayMs));
    }
  }
}

function buildQueryString(fields) {
  const pairs = Object.entries(fields).flatMap(([name, value]) => [value].flat().map((item) => [name, item]));
  return `?${new URLSearchParams(pairs.filter(([, value]) => value || value === 0))}`;
}

const getJobPath = (id) => `/v1/jobs/${id}`;
/** The service answers 409 to this path unless `job` is the current revision. */
const getRevisionPath = (job, suffix, fields) =>
  `${getJobPath(job.id)}${suffix}${buildQueryString({ revision: job.revision, ...fields })}`;
const getSongPath = (job, songNumber, suffix, fields) => getRevisionPath(job, `/songs/${songNumber}${suffix}`, fields);

export const api = {
  getSession: () => sendRequest("GET", "/v1/session"),
  signIn(apiKey) {
    const bytes = String.fromCharCode(...new TextEncoder().encode(apiKey));
    return sendRequest("POST", "/v1/session", { headers: { Authorization: `Bearer ${bytes}` } });
  },
  signOut: () => sendRequest("DELETE", "/v1/session"),
  getReadiness: () => sendRequest("GET", "/v1/ready"),
  getExampleAudio: () => api.getBlob("/v1/example"),

  listJobs: (fields) => sendRequest("GET", `/v1/jobs${buildQueryString(fields)}`),
  getJob: (id) => sendRequest("GET", getJobPath(id)),
  openEventStream: (id) => new EventSource(`${getJobPath(id)}/events`),
  cancelJob: (id) => sendRequest("POST", `${getJobPath(id)}/cancel`),
  retryJob: (id) => sendRequest("POST", `${getJobPath(id)}/retry`),
  deleteJob: (id) => sendRequest("DELETE", getJobPath(id)),
  listCorrections: (job, song) => sendRequest("GET", getRevisionPath(job, "/corrections", { song })),
  addCorrection: (job, json, view) => sendChange("POST", getRevisionPath(job, "/corrections", view), json),
  /** Needs no revision, because `correctionId` means the same in every one. */
  removeCorrection: async (id, correctionId) =>
    (await sendChange("DELETE", `${getJobPath(id)}/corrections/${correctionId}`)).job,

  getSong: (job, songNumber) => sendRequest("GET", getSongPath(job, songNumber, "")),
  getNotes: (job, songNumber, pageNumber) =>
    sendRequest("GET", getSongPath(job, songNumber, `/pages/${pageNumber}/notes`)),
  getScoreSvg: (job, songNumber, pageNumber, width) =>
    sendRequest("GET", getSongPath(job, songNumber, `/pages/${pageNumber}/score.svg`, { width }), { bodyType: "text" }),
  addDrums: (id) => sendRequest("PUT", `${getJobPath(id)}/drums`),
  getDrumChartSvg: (job, songNumber, width) =>
    sendRequest("GET", getSongPath(job, songNumber, "/drums.svg", { width }), { bodyType: "text" }),
  getFile: (id, name, bodyType) => sendRequest("GET", api.getFileUrl(id, name), { bodyType }),
  getBlob: (url) => sendRequest("GET", url, { bodyType: "blob" }),

  mapUrl: "/v1/drums/map",
  getAudioUrl: (id) => `${getJobPath(id)}/audio`,
  getFileUrl: (id, name) => `${getJobPath(id)}/files/${name}`,
  getDownloadUrl: (job, path, view) => getRevisionPath(job, `/${path}`, view),

  /** Upload `file` and resolve with the new job. Uses XMLHttpRequest, because `fetch` reports no upload progress. */
  uploadFile(file, fields, { kind = "transcribe", idempotencyKey, signal, onProgress } = {}) {
    const [body, xhr] = [new FormData(), new XMLHttpRequest()];
    for (const [name, value] of Object.entries(fields)) if (value) body.append(name, value);
    body.append("file", file);
    return new Promise((resolve, reject) => {
      xhr.open("POST", kind === "transcribe" ? "/v1/jobs" : `/v1/drums/${kind}`);
      if (idempotencyKey) xhr.setRequestHeader("Idempotency-Key", idempotencyKey);
      xhr.responseType = "json";
      xhr.upload.onprogress = (event) => onProgress?.(event.loaded / event.total);
      xhr.onloadend = () =>
        xhr.status === 202 ? resolve(xhr.response) : reject(createApiError(xhr.status, xhr.response));
      signal?.addEventListener("abort", () => xhr.abort());
      xhr.send(body);
    });
  },
};
