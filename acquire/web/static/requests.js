// Calls the server. Any failure is an Error whose message can be shown as it is.

const NO_ANSWER = "The server does not answer. Check the connection, and try again.";

// Sends a file as it is, and anything else as JSON. Gives the response.
export async function send(address, body, options = {}) {
  const isFile = body instanceof Blob;
  const headers = { "content-type": isFile ? "application/octet-stream" : "application/json" };
  const response = await fetch(address, { method: "POST", headers, body: isFile ? body : JSON.stringify(body), ...options }).catch(fail);
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({})); // A proxy's own refusals are not JSON.
  throw new Error(reply.error ?? (response.status === 413 ? "That is more than this server takes at once." : NO_ANSWER));
}

export async function post(address, body, options) {
  return (await send(address, body, options)).json().catch(fail);
}

// Sends the file of an input, which states the server's limit. A larger one is refused without being sent.
export async function upload(address, input, parameters = {}) {
  const [file] = input.files;
  if (file.size > Number(input.dataset.largest)) throw new Error(input.dataset.tooLarge);
  return post(`${address}?${new URLSearchParams({ name: file.name, ...parameters })}`, file);
}

function fail() {
  throw new Error(NO_ANSWER);
}
