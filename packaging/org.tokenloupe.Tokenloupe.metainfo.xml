<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.tokenloupe.Tokenloupe</id>
  <name>tokenloupe</name>
  <summary>See which embedding rows your text really hits</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <description>
    <p>
      A tokenizer maps text to IDs, and each ID picks a row of a model's embedding matrix. With another map,
      the model silently reads the wrong rows. This inspector makes that visible.
    </p>
    <ul>
      <li>Compare two tokenizers and a model side by side</li>
      <li>Diagnose and repair a broken fine-tune</li>
      <li>Measure tokenizer families on your own documents</li>
      <li>Add tokens to a model, and prove that it pays</li>
    </ul>
  </description>
  <launchable type="desktop-id">org.tokenloupe.Tokenloupe.desktop</launchable>
  <provides>
    <binary>tokenloupe</binary>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="0.1.0" date="2026-12-25"/>
  </releases>
</component>
