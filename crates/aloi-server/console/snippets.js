// A request as code. The key stays in the reader's environment.

const PYTHON_WORDS = { true: "True", false: "False", null: "None" };
const url = () => `${location.origin}/v1/runs?wait=300`;

export const SNIPPETS = {
  curl: (body) => `curl '${url()}' \\
  -H "Authorization: Bearer $ALOI_KEY" \\
  -d '${body.replaceAll("'", "'\\''")}'
`,
  Python: (body) => `import json, os, urllib.request

body = ${body.replace(/"(?:[^"\\]|\\.)*"|true|false|null/g, (token) => PYTHON_WORDS[token] ?? token)}
request = urllib.request.Request(
    "${url()}",
    json.dumps(body).encode(),
    {"Authorization": "Bearer " + os.environ["ALOI_KEY"]},
)
run = json.load(urllib.request.urlopen(request))["data"]
print(run["error"] or run["output"]["json"] or run["output"]["text"])
`,
};
