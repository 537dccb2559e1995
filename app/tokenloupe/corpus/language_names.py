"""English names for the codes of FLORES and ISO 639-1. A code that is not listed is shown as it is."""

_LIST = """
afr/af Afrikaans, als/sq Albanian, amh/am Amharic, ara/ar Arabic, arb Arabic, arg/an Aragonese,
ary Moroccan Arabic, arz Egyptian Arabic, asm/as Assamese, ast Asturian, azj/az Azerbaijani, bak/ba Bashkir,
bam Bambara, bel/be Belarusian, ben/bn Bengali, bho Bhojpuri, bod Tibetan, bos/bs Bosnian, bre/br Breton,
bul/bg Bulgarian, cat/ca Catalan, ceb Cebuano, ces/cs Czech, ckb Central Kurdish, cmn Chinese, cym/cy Welsh,
dan/da Danish, deu/de German, dzo/dz Dzongkha, ell/el Greek, eng/en English, epo/eo Esperanto,
est/et Estonian, eus/eu Basque, ewe Ewe, fao/fo Faroese, fas/fa Persian, fij Fijian, fil Filipino,
fin/fi Finnish, fra/fr French, fry/fy Frisian, gaz/om Oromo, gla/gd Scottish Gaelic, gle/ga Irish,
glg/gl Galician, grn/gug Guarani, guj/gu Gujarati, hat/ht Haitian Creole, hau/ha Hausa, heb/he Hebrew,
hin/hi Hindi, hrv/hr Croatian, hun/hu Hungarian, hye/hy Armenian, ibo/ig Igbo, ilo Ilocano,
ind/id Indonesian, isl/is Icelandic, ita/it Italian, jav/jv Javanese, jpn/ja Japanese, kab Kabyle,
kan/kn Kannada, kas Kashmiri, kat/ka Georgian, kaz/kk Kazakh, khk/mn Mongolian, khm/km Khmer, kik Kikuyu,
kin/rw Kinyarwanda, kir/ky Kyrgyz, kmr/ku Northern Kurdish, kor/ko Korean, lao/lo Lao, lat/la Latin,
lin/ln Lingala, lit/lt Lithuanian, ltz/lb Luxembourgish, lug/lg Ganda, lvs/lv Latvian, mai Maithili,
mal/ml Malayalam, mar/mr Marathi, mkd/mk Macedonian, mlt/mt Maltese, mri Maori, mya/my Burmese,
nld/nl Dutch, nno/nn Norwegian Nynorsk, nob/no Norwegian Bokmål, npi/ne Nepali, nya Nyanja, oci/oc Occitan,
ory/or Odia, pan/pa Punjabi, pbt/ps Pashto, pes Persian, plt/mg Malagasy, pol/pl Polish, por/pt Portuguese,
prs Dari, quy/qu Quechua, ron/ro Romanian, run Rundi, rus/ru Russian, san/sa Sanskrit, sat Santali,
shn Shan, sin/si Sinhala, slk/sk Slovak, slv/sl Slovenian, smo Samoan, sna/sn Shona, snd Sindhi,
som/so Somali, sot/st Southern Sotho, spa/es Spanish, srp/sr Serbian, sun Sundanese, swe/sv Swedish,
swh/sw Swahili, tam/ta Tamil, tat/tt Tatar, tel/te Telugu, tgk/tg Tajik, tgl/tl Tagalog, tha/th Thai,
tir Tigrinya, tsn Tswana, tuk/tk Turkmen, tur/tr Turkish, twi Twi, uig/ug Uyghur, ukr/uk Ukrainian,
urd/ur Urdu, uzn/uz Uzbek, vie/vi Vietnamese, wol Wolof, xho/xh Xhosa, ydd Yiddish, yor/yo Yoruba,
yue Cantonese, zho/zh Chinese, zsm/ms Malay, zul/zu Zulu
"""
_ENTRIES = [item.strip().split(" ", 1) for item in _LIST.split(",")]
_NAMES = {code: name for codes, name in _ENTRIES for code in codes.split("/")}
# Only where FLORES has a language in two scripts.
_SCRIPTS = {
    "zho_Hans": "Simplified", "zho_Hant": "Traditional", "cmn_Hans": "Simplified", "cmn_Hant": "Traditional",
    "arb_Latn": "Latin", "kas_Arab": "Arabic", "kas_Deva": "Devanagari",
}  # fmt: skip


def language_name(code: str) -> str:
    name = _NAMES.get(code.partition("_")[0])
    return f"{name} ({_SCRIPTS[code]})" if code in _SCRIPTS else name or code
