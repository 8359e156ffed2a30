/**
 * @file Keeps every tab in the same sign-in state. A `sessionchange` event on the window reports a change, with the new
 * `signed_in` as its `detail`.
 */

import { api } from "./api.js";

const channel = new BroadcastChannel("pianoscript-session");
let signedIn = null;

function setSignedIn(value) {
  const changed = signedIn === !value;
  signedIn = value;
  if (changed) dispatchEvent(new CustomEvent("sessionchange", { detail: value }));
}

export async function loadSession() {
  const session = await api.getSession();
  setSignedIn(session.signed_in);
  return session;
}

/** Resolve with false if `apiKey` is valid but the browser rejects the cookie. */
export async function signIn(apiKey) {
  await api.signIn(apiKey);
  await loadSession();
  channel.postMessage(signedIn);
  return signedIn;
}

export async function signOut() {
  await api.signOut();
  setSignedIn(false);
  channel.postMessage(false);
}

channel.onmessage = ({ data }) => setSignedIn(data);
addEventListener("unauthorized", () => setSignedIn(false));
// A frozen tab, or one in the back/forward cache, misses the broadcast. Both become visible when they resume.
document.addEventListener("visibilitychange", () => document.hidden || loadSession().catch(() => null));
