// Every page works without scripts, but for its charts. These add to it.

import "./forms.js";
import "./keyboard.js";
import "./live.js";

if (document.querySelector("[data-chart]")) void import("./charts.js");

function showLocalTimes() {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
  for (const time of document.querySelectorAll("time"))
    time["exact" in time.dataset ? "textContent" : "title"] = format.format(new Date(time.dateTime));
}

showLocalTimes();
addEventListener("refreshed", showLocalTimes);

// A reload or a shared link should not repeat the notice of a change.
const address = new URL(location.href);
if (address.searchParams.has("did")) {
  for (const name of ["did", "count"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
}

// On a phone the sections are a strip that scrolls.
const current = document.querySelector('nav [aria-current="page"]');
if (current) current.parentElement.scrollLeft = current.offsetLeft - (innerWidth - current.offsetWidth) / 2;
