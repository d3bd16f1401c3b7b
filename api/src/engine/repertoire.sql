-- Tries each sequence of bytes that may be a character. All encodings of more than one byte are forms of EUC.
DO $$
DECLARE
    encoding name := getdatabaseencoding();
    width integer := pg_encoding_max_length(pg_char_to_encoding(encoding));
    candidate bytea;
    utf8 bytea;
    held text[] := '{}';
BEGIN
    FOR candidate IN
        WITH byte AS (SELECT n, decode(to_hex(n), 'hex') AS b FROM generate_series(128, 255) n),
             high AS (SELECT b FROM byte WHERE n BETWEEN 161 AND 254),
             pair AS (SELECT x.b || y.b AS b FROM high x, high y)
        SELECT b FROM byte WHERE width = 1
        UNION ALL SELECT b FROM pair WHERE width > 1
        UNION ALL SELECT decode('8e', 'hex') || b FROM high WHERE encoding IN ('EUC_JP', 'EUC_JIS_2004')
        UNION ALL SELECT decode('8f', 'hex') || b FROM pair WHERE encoding IN ('EUC_JP', 'EUC_JIS_2004')
        UNION ALL SELECT decode('8e' || to_hex(plane), 'hex') || b FROM generate_series(162, 167) plane, pair
                  WHERE encoding = 'EUC_TW'
    LOOP
        BEGIN
            utf8 := convert(candidate, encoding, 'UTF8');
            IF length(utf8, 'UTF8') = 1 THEN
                held := held || convert_from(utf8, 'UTF8');
            END IF;
        EXCEPTION WHEN data_exception THEN
            NULL;
        END;
    END LOOP;
    PERFORM set_config('waybill.repertoire', array_to_string(held, ''), true);
END $$;
SELECT current_setting('waybill.repertoire')
