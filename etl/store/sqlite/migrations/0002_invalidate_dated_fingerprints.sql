-- Format 2 records which loads repeat a dated row, and its records can list several rows for one time.
-- A fingerprint match now stands for a repeat of the key's last row, which format 1 did not guarantee.
UPDATE _dimly_dimensions SET state = json_remove(state, '$.stamp')
WHERE id IN (SELECT dimension FROM _dimly_loads WHERE summary ->> 'dated');
