from docs.generate import GENERATED

for page, render in GENERATED.items():
    page.write_text(render(), encoding="utf-8")
