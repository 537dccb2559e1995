"""English names for the codes that FLORES uses. A code that is not listed is shown as it is."""

_LIST = """
afr Afrikaans, als Albanian, amh Amharic, arb Arabic, ara Arabic, arz Egyptian Arabic, ary Moroccan Arabic,
asm Assamese, ast Asturian, azj Azerbaijani, bak Bashkir, bam Bambara, bel Belarusian, ben Bengali,
bho Bhojpuri, bod Tibetan, bos Bosnian, bul Bulgarian, cat Catalan, ceb Cebuano, ces Czech,
ckb Central Kurdish, cmn Chinese, cym Welsh, dan Danish, deu German, dzo Dzongkha, ell Greek, eng English,
epo Esperanto, est Estonian, eus Basque, ewe Ewe, fao Faroese, fas Persian, fij Fijian, fil Filipino,
fin Finnish, fra French, gaz Oromo, gla Scottish Gaelic, gle Irish, glg Galician, grn Guarani, guj Gujarati,
hat Haitian Creole, hau Hausa, heb Hebrew, hin Hindi, hrv Croatian, hun Hungarian, hye Armenian, ibo Igbo,
ilo Ilocano, ind Indonesian, isl Icelandic, ita Italian, jav Javanese, jpn Japanese, kab Kabyle, kan Kannada,
kas Kashmiri, kat Georgian, kaz Kazakh, khk Mongolian, khm Khmer, kik Kikuyu, kin Kinyarwanda, kir Kyrgyz,
kmr Northern Kurdish, kor Korean, lao Lao, lin Lingala, lit Lithuanian, ltz Luxembourgish, lug Ganda,
lvs Latvian, mai Maithili, mal Malayalam, mar Marathi, mkd Macedonian, mlt Maltese, mri Maori, mya Burmese,
nld Dutch, nno Norwegian Nynorsk, nob Norwegian Bokmål, npi Nepali, nya Nyanja, oci Occitan, ory Odia,
pan Punjabi, pbt Pashto, pes Persian, plt Malagasy, pol Polish, por Portuguese, prs Dari, quy Quechua,
ron Romanian, run Rundi, rus Russian, san Sanskrit, sat Santali, shn Shan, sin Sinhala, slk Slovak,
slv Slovenian, smo Samoan, sna Shona, snd Sindhi, som Somali, sot Southern Sotho, spa Spanish, srp Serbian,
sun Sundanese, swe Swedish, swh Swahili, tam Tamil, tat Tatar, tel Telugu, tgk Tajik, tgl Tagalog, tha Thai,
tir Tigrinya, tsn Tswana, tuk Turkmen, tur Turkish, twi Twi, uig Uyghur, ukr Ukrainian, urd Urdu, uzn Uzbek,
vie Vietnamese, wol Wolof, xho Xhosa, ydd Yiddish, yor Yoruba, yue Cantonese, zho Chinese, zsm Malay,
zul Zulu, en English
"""
_NAMES = dict(item.strip().split(" ", 1) for item in _LIST.split(","))
# Only where FLORES has a language in two scripts.
_SCRIPTS = {
    "zho_Hans": "Simplified", "zho_Hant": "Traditional", "cmn_Hans": "Simplified", "cmn_Hant": "Traditional",
    "arb_Latn": "Latin", "kas_Arab": "Arabic", "kas_Deva": "Devanagari",
}  # fmt: skip


def language_name(code: str) -> str:
    name = _NAMES.get(code.partition("_")[0])
    return f"{name} ({_SCRIPTS[code]})" if code in _SCRIPTS else name or code
