"""Downloads, and the printed chart."""

import io
import zipfile

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from tests.page.actions import click_button, expect_chord, upload_file
from tests.support.browser import open_song

pytestmark = pytest.mark.browser


def test_numbers_are_a_view_of_this_device_on_screen_in_every_download_and_in_print(create_page, service, hymn_path):
    page, files = create_page(color_scheme="dark"), {}
    open_song(page, job_id := upload_file(service, hymn_path, title="Doxology"))
    revision = service.get_job(job_id)["revision"]
    click_button(page, "Numbers")
    page.reload()
    expect(page.locator(".harm")).to_have_text(list("1451451"))
    expect_chord(page, "1")
    click_button(page, "Chart")
    expect(page.locator(".chart .chord").first).to_have_text("1")
    click_button(page, "Download")
    for link in page.get_by_role("dialog").get_by_role("link").all():
        with page.expect_download() as download:
            link.click()
        files[download.value.suggested_filename] = download.value.path().read_bytes()
    with zipfile.ZipFile(io.BytesIO(files.pop("Doxology.zip"))) as archive:
        assert files == {name: archive.read(name) for name in service.get_job(job_id)["files"]}
    assert b"| [1]/ / / / | [4]/ / / / |" in files["chart.cho"]
    assert service.get_job(job_id)["revision"] == revision
    assert "| [C]/ / / / | [F]/ / / / |" in service.http.get(f"/v1/jobs/{job_id}/files/chart.cho").text

    # A headless print dialog cannot be closed, so check the print layout through page.pdf().
    page.evaluate("void (window.print = () => (window.printed = true))")
    click_button(page, "Print the chart")
    page.wait_for_function("() => window.printed")
    (pdf_page,) = PdfReader(io.BytesIO(page.pdf())).pages
    assert "".join(pdf_page.extract_text().split()) == "DoxologyKeyCmajor·4/4·100bpmAbar1,2times1451"
