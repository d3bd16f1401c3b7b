-- The tables of the browser tests. Each test is a tenant of its own.
CREATE TABLE brands (id serial PRIMARY KEY, name text UNIQUE);
INSERT INTO brands (name) VALUES ('Acme');
CREATE TABLE goods (
    tenant text, sku text, name text, quantity integer, price numeric, grade text, pin integer,
    since date, seen timestamptz, brand_id integer REFERENCES brands, PRIMARY KEY (tenant, sku));
CREATE TABLE notes (tenant text, note text);
-- The step `close_books` fails until its tenant is listed here.
CREATE TABLE ready (tenant text PRIMARY KEY);
CREATE TABLE closings (tenant text REFERENCES ready);
CREATE TABLE journal (id serial PRIMARY KEY, tenant text, note text, day date);
CREATE TABLE parcels (tenant text, label text, PRIMARY KEY (tenant, label));
CREATE TABLE parcel_contents (tenant text, label text, pieces integer, FOREIGN KEY (tenant, label) REFERENCES parcels);
