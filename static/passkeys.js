// Show a passkey's failure on the page. allauth's own script only logs it to the browser's console.
"use strict";

document.addEventListener("allauth.error", (event) => {
  event.preventDefault();
  const cause = window.isSecureContext ? event.detail.exception.name : "SecurityError";
  const notice = Object.assign(document.createElement("p"), {
    id: "passkey-error",
    className: "notice danger",
    role: "alert",
    textContent: {
      SecurityError: "Passkeys need an https address with a host name, or localhost. An IP address will not do.",
      InvalidStateError: "This device already holds one of your passkeys.",
    }[cause] ?? "No passkey was used. Try again, or choose another way.",
  });
  document.getElementById(notice.id)?.remove();
  document.querySelector("h1").after(notice);
});

// Enter or a click starts the ceremony, and allauth sends the form once it has the credential.
document.getElementById("add-passkey")?.addEventListener("click", (event) => event.preventDefault());
