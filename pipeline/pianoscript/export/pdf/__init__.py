"""Draw the PDFs. Each module lays out SVG pages, and `renderer.render_pdf` converts them with Typst."""
