#!/bin/sh
# Makes the PDFs in this folder. Needs Chromium, LibreOffice Writer and qpdf.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
chromium --headless --disable-gpu --disable-background-networking --no-pdf-header-footer --user-data-dir="$work/profile" \
  $([ "$(id -u)" = 0 ] && echo --no-sandbox) --print-to-pdf=chromium.pdf invoice.html
# Writer has its own tag for columns.
sed 's/<div style="column[^>]*>/<multicol cols="2" gutter="30">/; s/<\/div>/<\/multicol>/' invoice.html > "$work/libreoffice.html"
libreoffice --headless --infilter='HTML (StarWriter)' --convert-to pdf:writer_pdf_Export "$work/libreoffice.html"
pixel=iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC
echo "<img width=300 src='data:image/png;base64,$pixel'>" > "$work/scan.html"
libreoffice --headless --infilter='HTML (StarWriter)' --convert-to pdf:writer_pdf_Export "$work/scan.html"
qpdf --encrypt secret secret 256 -- scan.pdf encrypted.pdf
rm -r "$work"
