/** Opens a source file at a line when the wizard in a kernel asks for it. */

import { JupyterFrontEnd } from "@jupyterlab/application";
import { ISessionContext } from "@jupyterlab/apputils";
import { PathExt } from "@jupyterlab/coreutils";
import { IDocumentWidget } from "@jupyterlab/docregistry";
import { FileEditor } from "@jupyterlab/fileeditor";
import { Contents } from "@jupyterlab/services";

const COMM_TARGET = "perfwizard.source";

/** `path` is absolute on the kernel's machine, and `size` is in bytes. */
type Request = { path: string; line: number; size: number; text: string };
type EditorTab = IDocumentWidget<FileEditor>;

export function answerSourceRequests(app: JupyterFrontEnd, session: ISessionContext): void {
  const register = () =>
    session.session?.kernel?.registerCommTarget(COMM_TARGET, (_comm, message) => {
      void openSource(app, message.content.data as Request);
    });
  session.kernelChanged.connect(register);
  register();
}

async function openSource(app: JupyterFrontEnd, request: Request): Promise<void> {
  const path = await serverPath(app.serviceManager.contents, request);
  const tab = await (path ? openEditor(app, path) : openCopy(app, request));
  await tab.revealed;
  const { editor } = tab.content;
  const line = Math.max(0, Math.min(request.line, editor.lineCount) - 1);
  const end = { line, column: editor.getLine(line)?.length ?? 0 };
  editor.setSelection({ start: { line, column: 0 }, end });
  editor.revealPosition(end);
  editor.focus();
}

/** The kernel does not know the server's root, so the file is sought by the ends of its path. */
async function serverPath(contents: Contents.IManager, request: Request): Promise<string | null> {
  const parts = request.path.split("/").filter(Boolean);
  for (let start = 0; start < parts.length; start++) {
    const path = parts.slice(start).join("/");
    const found = await contents.get(path, { content: false }).catch(() => null);
    if (found?.type === "file" && found.size === request.size) {
      return path;
    }
  }
  return null;
}

function openEditor(app: JupyterFrontEnd, path: string): Promise<EditorTab> {
  return app.commands.execute("docmanager:open", { path, factory: "Editor" }) as Promise<EditorTab>;
}

/** A file outside the server's root is shown read-only, from the text that the kernel sent. */
async function openCopy(app: JupyterFrontEnd, request: Request): Promise<EditorTab> {
  const label = `${PathExt.basename(request.path)} (read-only)`;
  const find = () => [...app.shell.widgets("main")].find((tab) => tab.title.label === label);
  find()?.dispose();
  const extension = PathExt.extname(request.path).slice(1);
  await app.commands.execute("code-viewer:open", { content: request.text, label, extension });
  return find() as EditorTab;
}
