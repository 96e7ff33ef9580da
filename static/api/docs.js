const reference = document.getElementById("reference");

const dark = matchMedia("(prefers-color-scheme: dark)");
const follow = () => document.documentElement.classList.toggle("dark-mode", dark.matches);
dark.addEventListener("change", follow);
follow();

// Swagger UI puts a link inside each route's button, goes from its h1 straight to h3, and
// leaves its top outside any landmark.
const accessible = ({ React: { createElement, Fragment } }) => ({
  components: { DeepLink: ({ text }) => createElement("span", null, text) },
  wrapComponents: {
    InfoContainer: (Info) => (props) =>
      createElement("section", { "aria-label": "About" }, createElement(Info, props)),
    AuthorizeBtnContainer: (Button) => (props) =>
      createElement("section", { "aria-label": "Key" }, createElement(Button, props)),
    operations: (Routes) => (props) =>
      createElement(Fragment, null, createElement("h2", null, "Routes"), createElement(Routes, props)),
  },
});

SwaggerUIBundle({
  domNode: reference,
  url: reference.dataset.schema,
  plugins: [accessible],
  deepLinking: true,
  validatorUrl: null, // the default sends the schema's address to swagger.io
  defaultModelRendering: "model",
  defaultModelsExpandDepth: 0,
});
