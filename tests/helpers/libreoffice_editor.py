"""Edits documents in headless LibreOffice Writer. Run it with a Python that has the `uno` module.

Usage: libreoffice_editor.py JOBS.json PROFILE_DIRECTORY

A job has an `input`, an `output` (.docx or .pdf) and `edits`. An edit is [operation, text,
occurrence index, argument]. The argument of `move` is the [text, occurrence index] to paste before,
and that of `type` is the new text.
"""

import json
import subprocess
import sys
import time
import uuid
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException

STARTUP_TIMEOUT_SECONDS = 120
FILTERS = {".docx": "MS Word 2007 XML", ".pdf": "writer_pdf_Export"}
YELLOW = 0xFFFF00


def connect_desktop(connection):
    context = uno.getComponentContext()
    resolver = context.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while True:
        try:
            office = resolver.resolve(f"uno:{connection}StarOffice.ComponentContext")
            return office.ServiceManager.createInstanceWithContext(
                "com.sun.star.frame.Desktop", office
            )
        except NoConnectException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def find_range(document, text, occurrence_index):
    descriptor = document.createSearchDescriptor()
    descriptor.SearchString, descriptor.SearchCaseSensitive = text, True
    return document.findAll(descriptor).getByIndex(occurrence_index)


def apply_edit(document, operation, text=None, occurrence_index=0, argument=None):
    if operation == "track":
        document.RecordChanges = True
        return
    text_range, controller = (
        find_range(document, text, occurrence_index),
        document.CurrentController,
    )
    if operation == "highlight":
        text_range.CharBackColor = YELLOW  # what the toolbar's highlighter sets
    elif operation == "strike":
        text_range.CharStrikeout = 1
    elif operation == "move":
        target = find_range(document, *argument).Start
        controller.select(text_range)
        clipboard_content = controller.getTransferable()
        text_range.String = ""
        controller.select(target)
        controller.insertTransferable(clipboard_content)
    else:
        text_range.String = argument or ""


def run_jobs(jobs, profile_directory):
    connection = f"pipe,name={uuid.uuid4().hex};urp;"
    profile_option = f"-env:UserInstallation={profile_directory.resolve().as_uri()}"
    process = subprocess.Popen(
        ["soffice", "--headless", "--norestore", profile_option, f"--accept={connection}"]
    )
    desktop = None
    try:
        desktop = connect_desktop(connection)
        for job in jobs:
            url, output_path = Path(job["input"]).resolve().as_uri(), Path(job["output"]).resolve()
            document = desktop.loadComponentFromURL(url, "_blank", 0, ())
            for edit in job["edits"]:
                apply_edit(document, *edit)
            export_filter = PropertyValue(Name="FilterName", Value=FILTERS[output_path.suffix])
            document.storeToURL(output_path.as_uri(), (export_filter,))
            document.close(True)
    finally:
        if desktop:
            for component in desktop.Components:
                component.close(True)
            desktop.terminate()
        else:
            process.terminate()
        process.wait(STARTUP_TIMEOUT_SECONDS)


if __name__ == "__main__":
    run_jobs(json.loads(Path(sys.argv[1]).read_text("utf-8")), Path(sys.argv[2]))
