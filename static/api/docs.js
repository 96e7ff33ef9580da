const reference = document.getElementById("reference");

SwaggerUIBundle({
  domNode: reference,
  url: reference.dataset.schema,
  deepLinking: true,
  validatorUrl: null, // the default sends the schema's address to swagger.io
  defaultModelRendering: "model",
  defaultModelsExpandDepth: 0,
});
