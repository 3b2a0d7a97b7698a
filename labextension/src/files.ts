/** Lets the file browser hand files to the wizard, by "Open With" or by a double click. */

import {
  ABCWidgetFactory,
  Base64ModelFactory,
  DocumentRegistry,
  DocumentWidget,
} from "@jupyterlab/docregistry";
import { Contents } from "@jupyterlab/services";
import { Widget } from "@lumino/widgets";

import { wizardIcon } from "./icon";
import { TITLE } from "./tab";

const NAME = "perfwizard";

/** The kernel reads the file, so the browser need not fetch what may be gigabytes. */
class NoContent extends Base64ModelFactory {
  get name(): string {
    return NAME;
  }

  get fileFormat(): Contents.FileFormat {
    return null;
  }
}

/** Its document gives way to a wizard at once: saving an empty document would wipe the file. */
class HandOver extends ABCWidgetFactory<DocumentWidget> {
  constructor(private readonly open: (path: string) => void) {
    super({
      name: TITLE,
      modelName: NAME,
      fileTypes: [NAME, "*"],
      defaultFor: [NAME],
      readOnly: true,
    });
  }

  protected createNewWidget(context: DocumentRegistry.Context): DocumentWidget {
    const placeholder = new DocumentWidget({ context, content: new Widget() });
    void context.ready.then(() => {
      this.open(context.path);
      placeholder.close();
    });
    return placeholder;
  }
}

export function registerFiles(registry: DocumentRegistry, open: (path: string) => void): void {
  registry.addFileType({
    name: NAME,
    displayName: "Performance Wizard project",
    extensions: [".perfwizard"],
    fileFormat: "base64",
    icon: wizardIcon,
  });
  registry.addModelFactory(new NoContent());
  registry.addWidgetFactory(new HandOver(open));
}
