// Loads a page's module, or says why it cannot. It keeps to syntax that the oldest browser reads.

(function () {
  var TOO_OLD =
    "This browser is too old for this page. Update it, or open the link in Safari 15.4, " +
    "Chrome 100, Firefox 113 or a later version. On an iPhone, Safari is updated with iOS.";
  var NOT_LOADED = "This page did not load fully. Check your connection, then reload it.";

  function explain(text) {
    var message = document.createElement("p");
    message.className = "message error";
    message.setAttribute("role", "alert");
    message.appendChild(document.createTextNode(text));
    document.querySelector("main").appendChild(message);
  }

  // The newest features that the pages cannot do without.
  if (!(Object.hasOwn && Array.prototype.at && window.HTMLDialogElement)) return explain(TOO_OLD);

  var page = document.createElement("script");
  page.type = "module";
  page.src = document.currentScript.getAttribute("data-page");
  page.onerror = function () {
    explain(NOT_LOADED);
  };
  document.head.appendChild(page);
})();
